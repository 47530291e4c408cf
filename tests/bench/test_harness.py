"""Tests the peers' time limit, with a stand-in for a slow peer: python3 -B tests/bench/test_harness.py."""

import contextlib
import io
import json
import sys
import unittest
from collections.abc import Callable

from harness import (
    HERE,
    CaseError,
    Ended,
    Figures,
    LowerBound,
    generation_figures,
    in_turn,
    run_within,
    show_target,
    show_times,
)
from speed import speed_up

PROMPT = [3, 4]
# Counts upwards from the prompt's last token, and never finishes the step that follows the token given.
STAND_IN = """
import sys, threading
sys.path.insert(0, sys.argv[1])
from peers import generate

def step(ids):
    if ids[-1] == int(sys.argv[2]):
        threading.Event().wait()
    return ids[-1] + 1

generate(step, [3, 4], 8)
"""


def run_stand_in(limit: float | None, stuck_after: int) -> Figures:
    return generation_figures(run_within(limit, sys.executable, "-Bc", STAND_IN, HERE, stuck_after), PROMPT, 8)


def killed_after(finished: list[float], running: float) -> Figures:
    """The figures of a peer whose steps took `finished` seconds, and whose next had run for `running`."""
    events: list[Figures] = []
    for index, seconds in enumerate(finished):
        events += [{"began_at": sum(finished[:index])}, {"seconds": seconds, "token": 9}]
    events.append({"began_at": sum(finished)})
    output = "".join(f"{json.dumps(event)}\n" for event in events)
    return generation_figures(Ended(output, {}, sum(finished) + running), PROMPT, 8)


def printed(show: Callable[[], None]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        show()
    return " ".join(output.getvalue().split())


def verdict(theirs: Figures) -> str:
    """How a peer compares with 2 seconds a token, when the target is 3 times as fast."""
    ratio = speed_up({"ours": {"seconds_per_token": 2}, "theirs": theirs}, "ours", "theirs")
    return printed(lambda: show_target("", ratio, at_least=3))


class TimeLimitTest(unittest.TestCase):
    def test_a_quick_peer_finishes(self) -> None:
        figures = run_stand_in(None, stuck_after=-1)
        self.assertEqual(figures["token_ids"], list(range(3, 13)))
        self.assertNotIn("limit", printed(lambda: show_times("", {"peer": figures})))

    def test_a_stuck_peer_is_killed_and_its_tokens_are_kept(self) -> None:
        figures = run_stand_in(3, stuck_after=7)
        self.assertEqual(figures["token_ids"], [3, 4, 5, 6, 7])
        self.assertIn("time limit after 3 of 8 tokens", printed(lambda: show_times("", {"peer": figures})))

    def test_a_failure_is_not_taken_for_the_limit(self) -> None:
        with self.assertRaisesRegex(CaseError, "status 1:\nbroken"):
            run_within(600, sys.executable, "-c", "raise SystemExit('broken')")

    def test_the_median_is_of_the_finished_tokens(self) -> None:
        figures = killed_after([50, 4, 8, 5], running=1)
        self.assertEqual(figures["prefill_seconds"], 50)
        self.assertEqual(verdict(figures), "2.500 target ≥ 3 MISSED")

    def test_an_unfinished_first_token_gives_a_bound(self) -> None:
        self.assertEqual(verdict(killed_after([50], running=20)), ">10.000 target ≥ 3 met")
        self.assertEqual(verdict(killed_after([50], running=4)), ">2.000 target ≥ 3 not decided")

    def test_an_unfinished_prompt_says_nothing_of_tokens(self) -> None:
        figures = killed_after([], running=20)
        self.assertIn("peer >20.000 s unknown", printed(lambda: show_times("", {"peer": figures})))
        self.assertEqual(verdict(figures), "unknown target ≥ 3 not decided")

    def test_a_peer_killed_while_loading_or_printing_has_no_figure(self) -> None:
        for output in ("", '{"began_'):
            figures = generation_figures(Ended(output, {}, 100), PROMPT, 8)
            self.assertIn("peer unknown unknown", printed(lambda figures=figures: show_times("", {"peer": figures})))

    def test_one_bound_among_the_rounds_makes_their_median_a_bound(self) -> None:
        rounds = iter([killed_after([1], 2), killed_after([1, 5], 1), killed_after([1, 7], 1)])
        figures = in_turn(3, {"peer": lambda: next(rounds)})["peer"]
        self.assertEqual(figures["seconds_per_token"], 5)
        self.assertIsInstance(figures["seconds_per_token"], LowerBound)
        self.assertNotIsInstance(figures["prefill_seconds"], LowerBound)


if __name__ == "__main__":
    unittest.main()
