"""Export a PyTorch model as a graph that Layerlane runs.

    python layerlane_export.py MODEL [-o FOLDER]

MODEL is a Hub id or a folder, of a transformers or diffusers model. For a module of your own, import
export_module. It needs torch 2.9 or later, and for MODEL also transformers 5 and accelerate.
"""

import argparse
import importlib
import inspect
import itertools
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

ARCHIVE = "model.pt2"
NOTES = "layerlane.json"
COMPANIONS = [
    *(f"{kind}_config.json" for kind in ("generation", "tokenizer", "preprocessor", "processor")),
    *("tokenizer.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"),
    *("vocab.json", "vocab.txt", "merges.txt", "hf_quant_config.json"),
]
CHECKPOINTS = [
    *("model.safetensors", "diffusion_pytorch_model.safetensors"),
    *("pytorch_model.bin", "diffusion_pytorch_model.bin"),
]
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}

# How far a graph's output may be from Python's, as a share of the largest value, by the narrowest type in use.
TOLERANCES = {torch.bfloat16: 5e-2, torch.float16: 1e-2, torch.float32: 1e-4}

Tensors = Mapping[str, torch.Tensor]
Inputs = dict[str, Any]


class ExportError(Exception):
    """Says what is wrong, and what to do about it."""


def export_module(
    module: torch.nn.Module,
    inputs: Tensors,
    path: str | Path,
    dynamic: Mapping[str, Collection[int]] | None = None,
    notes: Mapping[str, Any] | None = None,
) -> Path:
    """Write the graph of module(**inputs), in eval mode, to a .pt2 file.

    `dynamic` lists the dimensions of each input that may vary; give those a size of 2 or more. Weights on the
    meta device are left out, and Layerlane takes them by name from a checkpoint in the same folder.
    """
    shapes = {name: dict.fromkeys((dynamic or {}).get(name, ()), Dim.AUTO) for name in inputs}
    examples = dict(inputs)
    return _save(module, examples, shapes, Path(path), notes or {}, lambda program: _cut_to_one(program, examples))


def export_pretrained(
    model: str | Path,
    folder: str | Path | None = None,
    *,
    dtype: torch.dtype | None = None,
    inputs: Tensors | None = None,
    with_weights: bool = False,
    generate: bool = True,
    revision: str | None = None,
    subfolder: str = "",
) -> Path:
    """Write model.pt2 for a Hub id or a folder, with links to the checkpoint and the tokenizer beside it."""
    is_local = Path(model).is_dir()
    source = Path(model, subfolder) if is_local else _download(str(model), revision, subfolder)
    target = Path(folder or (source if is_local else Path(Path(model).name, subfolder)))
    if not (source / "config.json").is_file():
        raise ExportError(f"{source} has no config.json. For a diffusers pipeline, name one component's folder.")
    module, names = _build(source, dtype, with_weights)
    if _continues_text(module) and _pools_embeddings(source):
        raise ExportError(
            "modules.json says that this is an embedding model, but config.json names a class that generates text."
            " Load it with AutoModel, and pass that to export_module."
        )
    target.mkdir(parents=True, exist_ok=True)
    notes: dict[str, Any] = {"stored_names": names, "model_type": getattr(module.config, "model_type", "")}
    if generate and inputs is None and _continues_text(module):
        _export_decoder(module, target / ARCHIVE, notes)
    else:
        examples = inputs or _example_inputs(module, source)
        if hasattr(module.config, "use_cache"):
            module.config.use_cache = False
        dynamic = {name: _varying_dimensions(name, tensor) for name, tensor in examples.items()}
        export_module(module, examples, target / ARCHIVE, dynamic, notes)
    _link_files(source, target, ["config.json", *COMPANIONS, *(["*.safetensors", "*.index.json"] if names else [])])
    return target / ARCHIVE


def _save(
    module: torch.nn.Module,
    inputs: Inputs,
    shapes: Any,
    path: Path,
    notes: Mapping[str, Any],
    small_inputs: Callable[[ExportedProgram], Iterable[Inputs]],
) -> Path:
    modes = {part: part.training for part in module.modules()}
    try:
        with torch.no_grad(), _meta_as_fake(module.eval()):
            program = torch.export.export(module, (), inputs, dynamic_shapes=shapes)
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            notes = {**notes, "checked_small_sizes": _check_small_sizes(module, program, small_inputs(program))}
    finally:
        for part, training in modes.items():
            part.training = training
    program.example_inputs = None
    # Source lines are most of a graph's size, and name the folders of whoever exported it.
    for graph in program.graph_module.modules():
        for node in graph.graph.nodes:
            for key in ("stack_trace", "from_node", "torch_fn", "source_fn_stack"):
                node.meta.pop(key, None)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch) / ARCHIVE
        torch.export.save(program, partial, extra_files={NOTES: json.dumps(notes)})
        partial.replace(path)
    return path


def _check_small_sizes(module: torch.nn.Module, program: ExportedProgram, cases: Iterable[Inputs]) -> list[Any]:
    """For each case in which the graph gives what the module's Python gives, the symbols that are 0 or 1.

    Export takes a size that may vary to be 2 or more, and records no guard where the Python tests for less. So
    Layerlane runs a graph at such sizes only in the combinations that are listed.
    """
    checked, weights = [], None
    for inputs in cases:
        small = {str(symbol): size for symbol, size in _symbols_in(program, inputs).items() if size < 2}
        if not small or small in checked:
            continue
        weights = weights or _trial_weights(module)
        try:
            expected = torch.func.functional_call(module, _fresh(module, weights), (), _copied(inputs))
        except Exception:  # The model itself does not take these sizes, and may say so in any way.
            continue
        if _graph_agrees(program, _fresh(module, weights), inputs, expected):
            checked.append(small)
        else:
            shapes = [f"{name} {list(value.shape)}" for name, value in inputs.items() if torch.is_tensor(value)]
            print(f"The graph differs from the model for {', '.join(shapes)}, which will be refused.", file=sys.stderr)
    return checked


def _input_shapes(program: ExportedProgram) -> list[list[Any]]:
    """The sizes of each of the graph's inputs: numbers, and SymPy's expressions for those that may vary."""
    values = {node.name: node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")}
    specs = [spec for spec in program.graph_signature.input_specs if spec.kind == InputKind.USER_INPUT]
    shapes = [getattr(values.get(spec.arg.name), "shape", ()) for spec in specs]
    return [[size if isinstance(size, int) else size.node.expr for size in shape] for shape in shapes]


def _symbols_in(program: ExportedProgram, inputs: Inputs) -> dict[Any, int]:
    """The value that the inputs give each symbol. One that is only a part of sizes is found if it is 0 or 1."""
    axes = [
        (size, given)
        for shape, value in zip(_input_shapes(program), tree_leaves(inputs), strict=True)
        for size, given in zip(shape, getattr(value, "shape", ()), strict=True)
        if not isinstance(size, int)
    ]
    known = {size: given for size, given in axes if size.is_Symbol}
    for size, given in axes:
        rest = size.subs(known)
        if len(rest.free_symbols) == 1:
            (symbol,) = rest.free_symbols
            for value in (0, 1):
                if rest.subs({symbol: value}) == given:
                    known[symbol] = value
    return known


def _cut_to_one(program: ExportedProgram, examples: Inputs) -> Iterator[Inputs]:
    """The examples, with each combination of the sizes that may vary cut to 1."""
    most_to_combine = 4
    known = _symbols_in(program, examples)
    groups = [[symbol] for symbol in sorted(known, key=str)]
    if len(groups) > most_to_combine:
        # Export keeps apart sizes that nothing compares, such as a batch's and its mask's.
        groups = [[symbol for symbol in known if known[symbol] == size] for size in sorted(set(known.values()))]
    counts = range(1, len(groups) + 1) if len(groups) <= most_to_combine else (1, len(groups))
    values, nesting = tree_flatten({name: _varied(name, value) for name, value in examples.items()})
    shapes = _input_shapes(program)
    for chosen in (chosen for count in counts for chosen in itertools.combinations(groups, count)):
        sizes = known | {symbol: 1 for group in chosen for symbol in group}
        yield tree_unflatten([_cut(value, shape, sizes) for value, shape in zip(values, shapes, strict=True)], nesting)


def _cut(value: Any, shape: list[Any], sizes: Mapping[Any, int]) -> Any:
    for axis, size in enumerate(shape):
        if not isinstance(size, int) and size.subs(sizes).is_Integer:
            value = value.narrow(axis, 0, int(size.subs(sizes)))
    return value


def _varied(name: str, value: Any) -> Any:
    """An example that is all zeros or all ones would hide most differences."""
    is_data = torch.is_tensor(value) and value.is_floating_point() and not name.endswith("mask")
    return torch.randn_like(value) if is_data and value.numel() > 0 and value.min() == value.max() else value


def _trial_weights(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """The module's weights, with random ones for those on the meta device.

    Those are overlapping views of a few pools, so that a model larger than RAM can be tried.
    """
    named = dict(module.named_parameters(remove_duplicate=False)) | dict(module.named_buffers(remove_duplicate=False))
    empty = list({id(tensor): tensor for tensor in named.values() if tensor.is_meta}.values())
    alignment = 64
    pools: dict[tuple[torch.dtype, int], torch.Tensor] = {}
    values: dict[int, torch.Tensor] = {}
    for index, tensor in enumerate(sorted(empty, key=torch.numel, reverse=True)):
        if not tensor.is_floating_point():
            values[id(tensor)] = torch.zeros(tensor.shape, dtype=tensor.dtype)
        elif tensor.dim() < 2:
            values[id(tensor)] = torch.empty(tensor.shape, dtype=tensor.dtype).uniform_(0.5, 1.5)
        else:
            # Values shrink with the root of the number that one output sums, so that activations keep their size.
            width = tensor.shape[-1] if tensor.dim() == 3 and tensor.shape[-1] > 64 else tensor.shape[1:].numel()
            key = tensor.dtype, width.bit_length() // 2
            if key not in pools:
                length = tensor.numel() + alignment * len(empty)
                block = (torch.randn(min(length, 1_000_003)) / 2 ** key[1]).to(tensor.dtype)
                pools[key] = block.repeat(length // len(block) + 1)
            values[id(tensor)] = pools[key].narrow(0, alignment * index, tensor.numel()).view(tensor.shape)
    return {name: values.get(id(tensor), tensor) for name, tensor in named.items()}


def _fresh(module: torch.nn.Module, weights: Tensors) -> dict[str, torch.Tensor]:
    """With copies of the buffers, which a call may change."""
    buffers = [name for name, _ in module.named_buffers(remove_duplicate=False)]
    copies = {id(weights[name]): weights[name].clone() for name in buffers}
    return {name: copies.get(id(tensor), tensor) for name, tensor in weights.items()}


def _copied(inputs: Inputs) -> Inputs:
    return dict(tree_map_only(torch.Tensor, lambda tensor: tensor.clone(memory_format=torch.contiguous_format), inputs))


def _graph_agrees(program: ExportedProgram, weights: Tensors, inputs: Inputs, expected: Any) -> bool:
    signature, given = program.graph_signature, iter(tree_leaves(_copied(inputs)))
    state = {**program.constants, **weights}
    try:
        arguments = [
            next(given) if spec.kind == InputKind.USER_INPUT else state[spec.target] for spec in signature.input_specs
        ]
        results = zip(signature.output_specs, program.graph_module(*arguments), strict=True)
    except Exception:  # Any operator may refuse sizes that the graph was not made for.
        return False
    actual = [value for spec, value in results if spec.kind == OutputKind.USER_OUTPUT and torch.is_tensor(value)]
    wanted = [value for value in tree_leaves(expected) if torch.is_tensor(value)]
    types = {tensor.dtype for tensor in [*weights.values(), *wanted]}
    tolerance = max(TOLERANCES.get(dtype, 0) for dtype in types | {torch.float32})
    return len(actual) == len(wanted) and all(map(_is_close, actual, wanted, itertools.repeat(tolerance)))


def _is_close(actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> bool:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return False
    if expected.numel() == 0 or not (expected.is_floating_point() or expected.is_complex()):
        return bool(actual.equal(expected))
    largest = float(expected.nan_to_num(0, 0, 0).abs().max())
    return bool(torch.isclose(actual, expected, rtol=0, atol=tolerance * largest).all())


@contextmanager
def _meta_as_fake(module: torch.nn.Module) -> Iterator[None]:
    """Exporting on the meta device would lose the values of literals and of buffers that no checkpoint holds."""
    mode = FakeTensorMode(allow_non_fake_inputs=True)
    fakes: dict[int, torch.Tensor] = {}
    replaced = []
    for part in module.modules():
        for name, tensor in [
            *part.named_parameters(recurse=False, remove_duplicate=False),
            *part.named_buffers(recurse=False, remove_duplicate=False),
        ]:
            if not tensor.is_meta:
                continue
            with mode:
                fake = torch.empty(tensor.shape, dtype=tensor.dtype)
                if isinstance(tensor, torch.nn.Parameter):
                    fake = torch.nn.Parameter(fake, requires_grad=False)
            replaced.append((part, name, tensor))
            setattr(part, name, fakes.setdefault(id(tensor), fake))
    try:
        yield
    finally:
        for part, name, tensor in replaced:
            setattr(part, name, tensor)


def _download(model: str, revision: str | None, subfolder: str) -> Path:
    """Asks for files by name, since not every mirror of the Hub lists them."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)?", model):
        raise ExportError(f"{model} is neither a folder nor a Hub id.")

    def fetch(name: str) -> Path:
        return Path(hf_hub_download(model, name, revision=revision, subfolder=subfolder or None))

    def fetch_if_there(name: str) -> Path | None:
        try:
            return fetch(name)
        except EntryNotFoundError:
            return None

    source = fetch("config.json").parent
    for name in [*COMPANIONS, "modules.json"]:
        fetch_if_there(name)
    for name in CHECKPOINTS:
        if fetch_if_there(name):
            return source
        if index := fetch_if_there(f"{name}.index.json"):
            for shard in sorted(set(json.loads(index.read_bytes())["weight_map"].values())):
                fetch(shard)
            return source
    raise ExportError(f"{model} has none of {', '.join(CHECKPOINTS)}. Download it, and name its folder.")


def _link_files(source: Path, target: Path, patterns: list[str]) -> None:
    for file in (file for pattern in patterns for file in source.glob(pattern)):
        link = target / file.name
        if link.exists():
            if not link.samefile(file) and link.stat().st_size != file.stat().st_size:
                raise ExportError(f"{link} belongs to another model. Export into an empty folder.")
            continue
        link.unlink(missing_ok=True)
        try:
            link.symlink_to(file.resolve())
        except OSError:  # Windows lets few users make symbolic links.
            try:
                link.hardlink_to(file.resolve())
            except OSError:
                shutil.copyfile(file, link)


def _build(source: Path, dtype: torch.dtype | None, with_weights: bool) -> tuple[Any, dict[str, list[str]]]:
    """The model, empty if it can be, and then the checkpoint's tensors that make up each of its own."""
    from accelerate import init_empty_weights

    settings = json.loads((source / "config.json").read_text(encoding="utf-8-sig"))
    if "quantization_config" in settings or (source / "hf_quant_config.json").is_file():
        raise ExportError("A quantised checkpoint does not export. Export the model that it was made from.")
    if "_diffusers_version" in settings:
        kind = _class_in("diffusers", settings["_class_name"])
        with init_empty_weights(include_buffers=False):
            module = kind.from_config(settings).to(dtype or torch.float32)
        options: dict[str, Any] = {"torch_dtype": dtype}
    else:
        class_name = (settings.get("architectures") or [None])[0]
        # transformers' Auto classes do the same, since a Mistral ignores layer_types.
        if class_name and settings.get("model_type") == "mistral" and "layer_types" in settings:
            class_name = class_name.replace("Mistral", "Ministral")
        kind = _class_in("transformers", class_name)
        config = kind.config_class.from_pretrained(source)
        # The other ways of running experts are Python that no graph records.
        has_experts = kind._can_set_experts_implementation()
        options = {"dtype": dtype or config.dtype or torch.float32}
        options |= {"experts_implementation": "batched_mm"} if has_experts else {}
        with init_empty_weights(include_buffers=False):
            module = kind._from_config(config, **options)
        module.tie_weights()
    names = {} if with_weights else _stored_names(module, source)
    if not names:
        return kind.from_pretrained(source, **options).eval(), {}
    for name, buffer in list(module.named_buffers(remove_duplicate=False)):
        if name in names:
            owner, _, own = name.rpartition(".")
            setattr(module.get_submodule(owner), own, buffer.to("meta"))
    return module.eval(), names


def _class_in(library: str, name: str | None) -> Any:
    kind = getattr(importlib.import_module(library), name or "", None)
    if kind is None:
        raise ExportError(
            f"config.json names no class that {library} has ({name}). Update {library}, or build the model"
            " yourself and pass it to export_module."
        )
    return kind


def _stored_names(module: Any, source: Path) -> dict[str, list[str]]:
    """Empty, with a word on why, if some weight cannot be read where it lies."""
    from safetensors import safe_open

    stored: dict[str, list[int]] = {}
    for file in source.glob("*.safetensors"):
        with safe_open(file, "pt") as tensors:
            stored |= {key: tensors.get_slice(key).get_shape() for key in tensors.keys()}  # noqa: SIM118
    state = module.state_dict(keep_vars=True)
    found = _renamed(module, stored, state) if hasattr(module, "base_model_prefix") else {key: [key] for key in stored}
    of_tensor = {id(state[name]): parts for name, parts in found.items() if name in state}
    names = {name: of_tensor[id(tensor)] for name, tensor in state.items() if id(tensor) in of_tensor}
    for name, tensor in state.items():
        elements = sum(torch.Size(stored[part]).numel() for part in names.get(name, []))
        if (tensor.is_meta or name in names) and elements != tensor.numel():
            print(f"No safetensors file holds {name} as it is used, so the weights are loaded.", file=sys.stderr)
            return {}
    return names


def _renamed(module: Any, stored: Collection[str], state: Tensors) -> dict[str, list[str]]:
    """Follows what transformers does on loading, as far as that is renaming tensors and stacking experts."""
    from transformers import core_model_loading as loading
    from transformers.conversion_mapping import get_model_conversion_mapping

    rules = get_model_conversion_mapping(module)
    renamings = [rule for rule in rules if isinstance(rule, loading.WeightRenaming)]
    converters = [rule for rule in rules if isinstance(rule, loading.WeightConverter)]
    stackings = ([("MergeModulelist", 0)], [("MergeModulelist", 0), ("Concatenate", 1)])
    pieces: dict[str, list[tuple[list[int], int, str]]] = {}
    for key in stored:
        name, pattern = loading.rename_source_key(key, renamings, converters, module.base_model_prefix, state)
        position = 0
        if name not in state and key in state:
            name = key
        elif pattern is not None:
            rule = next(rule for rule in converters if pattern in rule.source_patterns)
            if [(type(step).__name__, getattr(step, "dim", None)) for step in rule.operations] not in stackings:
                continue
            position = rule.source_patterns.index(pattern)
        numbers = [int(part) for part in key.split(".") if part.isdigit()]
        pieces.setdefault(name, []).append((numbers, position, key))
    return {name: [key for _, _, key in sorted(parts)] for name, parts in pieces.items()}


def _continues_text(module: Any) -> bool:
    is_decoder = type(module).__name__.endswith(("ForCausalLM", "LMHeadModel"))
    return is_decoder and not module.config.is_encoder_decoder


def _pools_embeddings(source: Path) -> bool:
    steps = source / "modules.json"
    return steps.is_file() and '.Pooling"' in steps.read_text(encoding="utf-8-sig")


def _example_inputs(module: Any, source: Path) -> Tensors:
    config, name = module.config, getattr(module, "main_input_name", None)
    tokens = _some_tokens(2, 8)
    if name is None:
        return _denoiser_inputs(module)
    if name == "input_ids":
        inputs = {name: tokens, "attention_mask": torch.ones_like(tokens)}
    elif name == "pixel_values":
        shape = _picture_size(config, source)
        inputs = {name: torch.zeros(2, getattr(config, "num_channels", 3), *shape, dtype=module.dtype)}
    elif name == "input_values":
        inputs = {name: torch.zeros(2, 16000, dtype=module.dtype)}
    elif name == "input_features" and hasattr(config, "num_mel_bins") and hasattr(config, "max_source_positions"):
        inputs = {name: torch.zeros(2, config.num_mel_bins, 2 * config.max_source_positions, dtype=module.dtype)}
    else:
        raise _needs_examples(module)
    if config.is_encoder_decoder and "decoder_input_ids" in inspect.signature(module.forward).parameters:
        inputs["decoder_input_ids"] = _some_tokens(2, 5)
    return inputs


def _some_tokens(batch: int, length: int) -> torch.Tensor:
    """Ids that any vocabulary has, and that are seldom its padding."""
    return 3 + torch.arange(batch * length).view(batch, length) % 7


def _needs_examples(module: Any) -> ExportError:
    return ExportError(f"The inputs of a {type(module).__name__} cannot be guessed. Give examples with --inputs.")


def _picture_size(config: Any, source: Path) -> list[int]:
    """What the model's preprocessor makes, which need not be what it was trained on."""
    file = source / "preprocessor_config.json"
    settings = json.loads(file.read_text(encoding="utf-8-sig")) if file.is_file() else {}
    size = settings.get("crop_size" if settings.get("do_center_crop") else "size") or getattr(config, "image_size", 224)
    if isinstance(size, dict):
        size = [size.get(edge) or size.get("shortest_edge") or 224 for edge in ("height", "width")]
    return [size, size] if isinstance(size, int) else list(size)


def _denoiser_inputs(module: Any) -> Tensors:
    """For a UNet or a DiT of diffusers that works on pictures, and is conditioned on text, a class or nothing."""
    config, takes = module.config, inspect.signature(module.forward).parameters
    size, width = config.get("sample_size"), config.get("cross_attention_dim")
    if "timestep" not in takes or not isinstance(size, int) or config.get("addition_embed_type"):
        raise _needs_examples(module)
    numbers = torch.zeros(2, dtype=torch.long)
    inputs = {
        next(iter(takes)): torch.zeros(2, config.in_channels, size, size, dtype=module.dtype),
        "timestep": numbers,
    }
    if isinstance(width, int):
        inputs["encoder_hidden_states"] = torch.zeros(2, 77, width, dtype=module.dtype)
    if "class_labels" in takes and (config.get("num_class_embeds") or config.get("num_embeds_ada_norm")):
        inputs["class_labels"] = numbers.clone()
    if any(part.default is part.empty and name not in inputs for name, part in takes.items()):
        raise _needs_examples(module)
    return inputs


def _varying_dimensions(name: str, tensor: torch.Tensor) -> list[int]:
    """The batch, and the length of tokens and of sound. Export fixes those that the model does not let vary."""
    has_length = tensor.dim() == 2 and (not tensor.is_floating_point() or name == "input_values")
    return [0, 1] if has_length else [0] if tensor.dim() > 0 else []


def _export_decoder(module: Any, path: Path, notes: dict[str, Any]) -> None:
    """One graph for the prompt and for each token, which takes and gives the cache as plain tensors."""
    from transformers import DynamicCache, DynamicLayer

    original = type(module)
    takes = inspect.signature(module.forward).parameters

    def run(ids: torch.Tensor, cache: Any, **others: torch.Tensor) -> Any:
        offered = others | {"past_key_values": cache, "cache": cache}
        given = {name: value for name, value in offered.items() if name in takes}
        return original.forward(module, input_ids=ids, use_cache=True, **given).logits

    def forward(
        _: Any,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        position_ids: torch.Tensor,
        logits_to_keep: torch.Tensor,
        past: list[torch.Tensor],
    ) -> dict[str, Any]:
        cache = DynamicCache()
        for keys, values in zip(past[::2], past[1::2], strict=True):
            cache.layers.append(DynamicLayer())
            vars(cache.layers[-1]).update(keys=keys, values=values, device=keys.device, is_initialized=True)
        logits = run(
            input_ids, cache, attention_mask=attention_mask, position_ids=position_ids, logits_to_keep=logits_to_keep
        )
        return {
            "logits": logits if "logits_to_keep" in takes else logits[:, logits_to_keep],
            "present": [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)],
        }

    cached = _cached_tensors(module, run)

    def inputs_of(batch: int, tokens: int, earlier: int, kept: int) -> Inputs:
        return {
            "input_ids": _some_tokens(batch, tokens),
            "attention_mask": torch.ones(batch, earlier + tokens, dtype=torch.long),
            "position_ids": torch.arange(earlier, earlier + tokens).repeat(batch, 1),
            "logits_to_keep": torch.arange(tokens - kept, tokens).clamp(min=0),
            "past": [torch.randn(batch, each.shape[1], earlier, each.shape[3], dtype=each.dtype) for each in cached],
        }

    def small_inputs(_: ExportedProgram) -> Iterator[Inputs]:
        for batch, earlier, (tokens, kept) in itertools.product((1, 2), (0, 1, 5), ((1, 1), (3, 1), (3, 3))):
            yield inputs_of(batch, tokens, earlier, kept)

    with torch.random.fork_rng(devices=[]):
        inputs = inputs_of(batch=2, tokens=3, earlier=5, kept=4)
    rows = {0: Dim.AUTO, 1: Dim.AUTO}
    shapes = dict.fromkeys(inputs, rows) | {
        "logits_to_keep": {0: Dim.AUTO},
        "past": [{0: Dim.AUTO, 2: Dim.AUTO} for _ in inputs["past"]],
    }
    notes |= {"task": "text-generation", "position_limit": _position_limit(module.config.get_text_config())}
    # A subclass of the same name, since a wrapper would put its own name before every module's path.
    module.__class__ = type(original.__name__, (original,), {"forward": forward, "__module__": original.__module__})
    try:
        _save(module, inputs, shapes, path, notes, small_inputs)
    finally:
        module.__class__ = original


def _position_limit(config: Any) -> int | None:
    """How far the graph gives what transformers gives.

    transformers' cache forgets tokens past a window even in a model whose masks know of none, such as a Llama with
    a leftover sliding_window. The graph's cache keeps them, so it must stop there.
    """
    from transformers import DynamicCache

    limits = [getattr(config, "max_position_embeddings", None)]
    keys = [key for key in ("sliding_window", "attention_chunk_size", "layer_types") if getattr(config, key, None)]
    if not all(hasattr(type(config), key) for key in keys):
        limits += [getattr(layer, "sliding_window", None) for layer in DynamicCache(config=config).layers]
    return min(filter(None, limits), default=None)


def _cached_tensors(module: Any, run: Any) -> list[torch.Tensor]:
    """The keys and values that each layer keeps, found by a pass that computes nothing."""
    from torch._subclasses.fake_tensor import FakeTensor
    from transformers import DynamicCache

    kinds = set(getattr(module.config.get_text_config(), "layer_types", None) or [])
    plain = {"full_attention", "sliding_attention", "chunked_attention"}
    cache = DynamicCache()
    if kinds <= plain:
        with torch.no_grad(), _meta_as_fake(module):
            first = next(module.parameters())
            with first.fake_mode if isinstance(first, FakeTensor) else torch.no_grad():
                run(torch.zeros(1, 2, dtype=torch.long), cache)
    tensors = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
    if not tensors or any(tensor is None or tensor.dim() != 4 for tensor in tensors):
        raise ExportError(
            f"A {type(module).__name__} keeps another state than keys and values, so its graph cannot generate."
            " Export one pass of it with --no-generate."
        )
    return tensors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("-o", "--output", metavar="FOLDER", help="default: the model's folder, or ./NAME for a Hub id")
    parser.add_argument("--revision", help="the Hub's branch, tag or commit")
    parser.add_argument("--subfolder", default="", help="a part of the model, such as a pipeline's unet")
    parser.add_argument("--dtype", choices=DTYPES, help="the type to compute in (default: the model's own)")
    parser.add_argument("--inputs", metavar="FILE.safetensors", help="example inputs, under the arguments' names")
    parser.add_argument("--with-weights", action="store_true", help="load the weights, and put them in the archive")
    parser.add_argument("--no-generate", action="store_true", help="export one pass of a language model, uncached")
    arguments = parser.parse_args()
    try:
        from safetensors.torch import load_file

        path = export_pretrained(
            arguments.model,
            arguments.output,
            dtype=DTYPES.get(arguments.dtype),
            inputs=load_file(arguments.inputs) if arguments.inputs else None,
            with_weights=arguments.with_weights,
            generate=not arguments.no_generate,
            revision=arguments.revision,
            subfolder=arguments.subfolder,
        )
    except ImportError as error:
        print(f"{error}. Install what this needs: pip install torch transformers accelerate", file=sys.stderr)
        return 2
    except (ExportError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except GuardOnDataDependentSymNode as error:
        where = re.search(r"Caused by: (.*)", str(error))
        print(
            f"The model's Python branches on what a tensor holds{f' {where[1]}' if where else ''}, which no graph"
            " can record. Rewrite that branch with torch.where or torch.cond, and use export_module.",
            file=sys.stderr,
        )
        return 1
    print(f"Open this in Layerlane: {path.resolve()}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
