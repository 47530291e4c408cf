"""Write how transformers renames each class's tensors on loading to core/plan/exchange/transformers_names.inc.

Classes are built without weights. The names that transformers itself gives the tensors of some of them go to
tests/fixtures/transformers_names.json; a path as the argument receives those of all classes too.
"""

import contextlib
import json
import re
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import conversion_mapping
from transformers.core_model_loading import WeightConverter, WeightTransform, rename_source_key
from transformers.models.auto import modeling_auto

ROOT = Path(__file__).resolve().parent.parent.parent
TABLE = ROOT / "core" / "plan" / "exchange" / "transformers_names.inc"
FIXTURE = ROOT / "tests" / "fixtures" / "transformers_names.json"
IN_FIXTURE = [
    "BartForConditionalGeneration",
    "DeiTForImageClassification",
    "Gemma3ForConditionalGeneration",
    "GraniteMoeForCausalLM",
    "LlavaForConditionalGeneration",
    "Qwen2MoeForCausalLM",
    "Qwen2_5_VLForConditionalGeneration",
]
# A class of these kinds may have a tied head, which no checkpoint holds but a device map must name.
GENERATORS = ["IMAGE_TEXT_TO_TEXT", "MULTIMODAL_LM", "SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ"]
OTHERS = ["CAUSAL_LM", "IMAGE_CLASSIFICATION", "OBJECT_DETECTION"]
PLAIN_RULES = {"WeightRenaming", "WeightConverter", "PrefixChange", "GroupWeightRename"}


def literal(value: object) -> str:
    """As C++ spells it."""
    return f'R"~({value})~"' if isinstance(value, str) and "\\" in value else json.dumps(value)


def classes_to_look_at() -> dict[str, bool]:
    """Each class's name, and whether it is worth the time to build it."""
    rules = conversion_mapping._build_checkpoint_conversion_mapping()
    names: dict[str, bool] = {}
    for kind in ["", *GENERATORS, *OTHERS]:
        mapping = getattr(modeling_auto, f"MODEL_FOR_{kind}_MAPPING_NAMES" if kind else "MODEL_MAPPING_NAMES")
        for model_type, classes in mapping.items():
            for name in [classes] if isinstance(classes, str) else classes:
                if kind in GENERATORS or {model_type, name, name.split("For")[0] + "Model"} & rules.keys():
                    names[name] = True
                elif kind == "CAUSAL_LM":
                    names.setdefault(name, False)
    return dict(sorted(names.items()))


def rule_rows(rule: WeightTransform) -> list[tuple[str, ...]]:
    kind = "Converts" if isinstance(rule, WeightConverter) else "Renames"
    branches = re.split(r"\|?\(\?P<g\d+>", rule.compiled_sources.pattern)[1:]
    return [(kind, branch[:-1], " ".join(rule.target_patterns)) for branch in branches]


def sample_names(model: torch.nn.Module, rules: list[WeightTransform]) -> dict[str, str]:
    """The first block's tensors and those outside the blocks: as transformers saves each, and as it loads that."""

    def renamed(name: str, using: list[WeightTransform], **settings: Any) -> str:
        converters = [rule for rule in using if isinstance(rule, WeightConverter)]
        return rename_source_key(name, [rule for rule in using if rule not in converters], converters, **settings)[0]

    state = model.state_dict()
    backwards = [rule.reverse_transform() for rule in reversed(rules)]
    samples = {}
    for name in state:
        if name not in model.all_tied_weights_keys and not re.search(r"\.[1-9]\d*\.", name):
            stored = renamed(name, backwards, reverse=True).replace("*", "0")
            loaded = renamed(stored, rules, base_model_prefix=model.base_model_prefix, meta_state_dict=state)
            if loaded in state:
                samples[stored] = loaded
    return samples


class Table:
    def __init__(self) -> None:
        self.groups: dict[tuple[tuple[str, ...], ...], int] = {}
        self.classes: dict[str, str] = {}
        self.holds_tensors: dict[str, bool] = {}
        self.samples: dict[str, dict[str, str]] = {}

    def add_built(self, model: torch.nn.Module) -> None:
        state = model.state_dict()
        holders = {part for name in state for part in name.split(".")}
        for path, _ in [*model.named_modules(), *model.named_buffers()]:
            last = path.rpartition(".")[2]
            self.holds_tensors[last] = self.holds_tensors.get(last, False) or last in holders
        rules = conversion_mapping.get_model_conversion_mapping(model, add_legacy=False)
        ties = dict(model._tied_weights_keys or {}) | model.all_tied_weights_keys
        ties = {tied: source for tied, source in ties.items() if tied in state and source in state}
        parts = list(dict.fromkeys(name.split(".")[0] for name in state))
        if self.add(type(model), rules, ties, parts):
            self.samples[type(model).__name__] = sample_names(model, rules)

    def add_unbuilt(self, model_class: Any) -> None:
        """With the rules of the class and of its base model, but not those of the models nested deeper."""
        rules_of = conversion_mapping.get_checkpoint_conversion_mapping
        name = model_class.__name__
        rules = rules_of(name) or rules_of(getattr(model_class.config_class, "model_type", "")) or []
        for rule in ("For" in name and rules_of(name.split("For")[0] + "Model")) or []:
            rule.scope_prefix = ""
            rules.append(rule)
        ties = dict(model_class._tied_weights_keys or {})
        ties = {tied: source for tied, source in ties.items() if re.fullmatch(r"[\w.]+\.weight", tied)}
        self.add(model_class, rules, ties, [])

    def add(self, model_class: Any, rules: list[WeightTransform], ties: dict[str, str], parts: list[str]) -> bool:
        by_scope: dict[str | None, list[tuple[str, ...]]] = {}
        for rule in rules:
            by_scope.setdefault(rule.scope_prefix, []).extend(rule_rows(rule))
        # Some rules are code rather than patterns, and std::regex cannot look behind.
        is_known = all(type(rule).__name__ in PLAIN_RULES for rule in rules) and not any(
            "(?<" in row[1] for rows in by_scope.values() for row in rows
        )
        groups = [
            f"{self.groups.setdefault(tuple(rows), len(self.groups))}{'' if scope is None else '@' + scope}"
            for scope, rows in by_scope.items()
            if is_known
        ]
        fields = [
            model_class.__name__,
            model_class.base_model_prefix,
            " ".join(parts),
            " ".join(groups),
            " ".join(f"{tied}={source}" for tied, source in ties.items()) if len(ties) <= 8 else "",
            is_known,
        ]
        self.classes[model_class.__name__] = ", ".join(map(literal, fields))
        return is_known

    def text(self) -> str:
        lines = [f"// Written by tests/reference/{Path(__file__).name} from transformers {transformers.__version__}."]
        lines.append("constexpr auto renamingRows = std::to_array<RenamingRow>({")
        for rows, group in self.groups.items():
            lines += [f"    {{{group}, Rule::{kind}, {literal(a)}, {literal(b)}}}," for kind, a, b in rows]
        lines += ["});", "constexpr auto classRows = std::to_array<ClassRow>({"]
        lines += [f"    {{{row}}}," for row in self.classes.values()]
        lines += ["});", "constexpr auto weightlessNames = std::to_array<const char*>({"]
        names = sorted(name for name, holds in self.holds_tensors.items() if name.isidentifier() and not holds)
        lines += ["    " + " ".join(f'"{name}",' for name in names[at : at + 4]) for at in range(0, len(names), 4)]
        return "\n".join([*lines, "});", ""])


def main() -> None:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    table = Table()
    for name, is_worth_building in classes_to_look_at().items():
        # Some classes need further packages, or cannot be built from their default config.
        with contextlib.suppress(Exception):
            model_class = getattr(transformers, name)
            table.add_unbuilt(model_class)
            if is_worth_building:
                with torch.device("meta"):
                    table.add_built(model_class(model_class.config_class()))
    print(f"{len(table.classes)} classes, of which {len(table.samples)} were built and sampled")
    TABLE.write_text(table.text())
    for path in sys.argv[1:]:
        Path(path).write_text(json.dumps(table.samples))
    FIXTURE.write_text(json.dumps({name: table.samples[name] for name in IN_FIXTURE}, indent=0) + "\n")


if __name__ == "__main__":
    main()
