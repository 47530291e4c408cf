"""The case for several computers."""

import shutil
from functools import partial

from computers import DELAY_SECONDS, FAR, NAMES, other_computers
from harness import ALL_OFF, CLI, GIB, Bench, Figures, in_turn, show_target, show_times
from speed import speed_up
from speedups import DRAFT, MODEL


def over(names: list[str], budget: int) -> list[object]:
    """The flags for this computer and those others, each with that much RAM and no GPU."""
    budgets = [f"{prefix}0=0,{prefix}cpu={budget}" for prefix in ["", *(f"{name}/" for name in names)]]
    flags: list[object] = [word for name in names for word in ("--host", name)]
    return [*flags, *(["--host-program", CLI] if names else []), "--max-memory", ",".join(budgets)]


def hosts(bench: Bench) -> None:
    """SmolLM2-1.7B over three computers of 1.25 GiB, which are network namespaces of this one; needs root"""
    hub_id, budget = (DRAFT, GIB // 4) if bench.simulates else (MODEL, 5 * GIB // 4)
    # Nothing can be downloaded from inside the namespaces.
    model = bench.peer("download", model=hub_id)["folder"]
    far = f"three, {DELAY_SECONDS * 1000:g} ms away"
    ways = {
        "one, with its disk": over([], budget),
        "one that holds it all": over([], 4 * budget),
        "three": over(list(NAMES), budget),
        "three, direct links": [*over(list(NAMES), budget), "--direct-links"],
        far: over([name + FAR for name in NAMES], budget),
    }

    def once(flags: list[object]) -> Figures:
        # Each computer calibrates afresh, since this machine's speed changes from minute to minute.
        for rates in list(bench.folder.rglob("rates")):
            shutil.rmtree(rates)
        run = bench.layerlane(model, 16, 48, *ALL_OFF, *flags)
        predicted = run["predicted"]
        return run | {
            "error": abs(predicted["seconds_per_token"] / run["seconds_per_token"] - 1),
            "on_network": run.get("network_share", 0) * run["seconds_per_token"],
            "predicted_on_network": predicted.get("network_seconds_per_token", 0),
        }

    with other_computers(bench):
        results = in_turn(bench.rounds, {name: partial(once, flags) for name, flags in ways.items()})
    show_times("SmolLM2-1.7B-Instruct, bf16, packing and drafts off, over computers of 1.25 GiB", results)
    for name in ("three", "three, direct links", far):
        each = results[name]
        print(f"  {name}: {each['on_network']:.4f} s on the network, {each['predicted_on_network']:.4f} s predicted")
    tokens = [each["token_ids"] for each in results.values()]
    show_target("all give the same tokens", tokens.count(tokens[0]) == len(tokens), at_least=1)
    show_target(
        "per token, three against one with its disk", speed_up(results, "three", "one, with its disk"), at_least=2.5
    )
    show_target(
        "time per token, three against one that holds it",
        speed_up(results, "one that holds it all", "three"),
        at_most=1.25,
    )
    show_target("error of the prediction, with the delay", results[far]["error"], at_most=0.2)
