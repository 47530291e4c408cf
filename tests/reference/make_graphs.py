"""Export tiny random models of architectures that are not built in, with inputs and PyTorch's own outputs."""

import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from torch.export import Dim

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "resources"))
import layerlane_export  # noqa: E402

GRAPHS = Path(__file__).resolve().parents[1] / "fixtures/graphs"
SOURCE_NOTES = re.compile(rb'"(stack_trace|from_node)": "(?:[^"\\]|\\.)*"')
Tensors = dict[str, torch.Tensor]


class Awkward(nn.Module):
    """Does what is legal in PyTorch and gets in the way of placing modules."""

    class Overwrite(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.fill = nn.Parameter(torch.randn(4))

        def forward(self, x: torch.Tensor) -> None:
            x[..., :4] = self.fill

    class Table(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.rows = nn.Parameter(torch.randn(64, 16))

        def forward(self, count: int) -> torch.Tensor:
            return self.rows[:count]

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.randn(16))
        self.embed = nn.Embedding(30, 16)
        self.positions = self.Table()
        self.overwrite = self.Overwrite()
        self.shared = nn.Sequential(nn.Linear(16, 16), nn.ReLU(inplace=True))
        self.attention = nn.MultiheadAttention(16, 2, batch_first=True)
        self.pair = nn.ModuleDict({"left": nn.Linear(16, 8), "right": nn.Linear(16, 8)})
        self.unused = nn.Linear(3, 3)
        self.register_buffer("shift", torch.randn(16), persistent=False)

    def forward(self, ids: torch.Tensor, gain: torch.Tensor) -> Tensors:
        x = self.embed(ids) * self.scale + self.positions(ids.shape[1]) + self.shift
        self.overwrite(x)
        x = self.shared(self.shared(x)) * gain.mul_(0.5)[:, None, None]
        x = x + self.attention(x, x, x)[0] + torch.arange(ids.shape[1])[:, None] / ids.shape[1]
        x = nn.functional.linear(x, torch.cat([self.pair["left"].weight, self.pair["right"].weight]))
        x = x * torch.tensor([0.5, 0.25] * 8)
        best, where = x.max(-1)
        return {"scores": x @ self.embed.weight.T / 8, "best": best, "where": where, "even": x[:, ids[0] % 2]}


class Regions(nn.Module):
    """Has each kind of subgraph."""

    def __init__(self) -> None:
        super().__init__()
        self.frozen, self.narrow, self.high, self.low = (nn.Linear(8, 8) for _ in range(4))

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        with torch.no_grad():
            x = x + self.frozen(x) / 100
        with torch.autocast("cpu", dtype=torch.bfloat16):
            narrow = self.narrow(x)
        return torch.cond(x.sum() > 0, lambda x: self.high(x).sin(), lambda x: self.low(x).cos(), (x,)), narrow


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(4, 8, 3, padding=1)
        self.lstm = nn.LSTM(8, 6, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(12, 6, batch_first=True)
        self.encoder = nn.TransformerEncoderLayer(6, 2, 8, batch_first=True)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.encoder(self.gru(self.lstm(self.conv(x).transpose(1, 2))[0])[0])


@torch.library.custom_op("mine::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


class Custom(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return twice(x)


def randomised(model: nn.Module) -> Any:
    """Libraries start norms at one, biases and gates at nought, and matrices small, all of which hides faults."""
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 1.5)
            elif tensor.is_floating_point() and tensor.dim() > 1:
                tensor.normal_(0, tensor[0].numel() ** -0.5)
            elif tensor.is_floating_point():
                tensor.add_(torch.randn_like(tensor) / 10)
    return model.eval()


def pretrained(kind: str, **settings: object) -> Any:
    model = getattr(transformers, kind)
    return randomised(model(model.config_class(**settings)))


def ids(*shape: int) -> torch.Tensor:
    return torch.randint(3, 30, shape)


def pictures(size: int) -> Callable[[int], Tensors]:
    return lambda n: {"pixel_values": torch.randn(n, 3, size, size)}


def text(n: int) -> Tensors:
    mask = torch.ones(n, 2 * n + 3, dtype=torch.long)
    mask[0, -2:] = 0
    return {"input_ids": ids(*mask.shape), "attention_mask": mask}


SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
DECODER = SMALL | {"vocab_size": 48, "num_key_value_heads": 1, "max_position_embeddings": 64}
DECODER |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
BATCH, BATCH_AND_LENGTH = [0], [0, 1]


def architectures() -> dict[str, tuple[nn.Module, Callable[[int], Tensors], list[int]]]:
    """Each with its inputs for a batch of so many, and the dimensions of those that may vary."""
    unet = diffusers.UNet2DConditionModel(
        block_out_channels=(8, 8),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D"),
        mid_block_type="UNetMidBlock2D",
        norm_num_groups=2,
        cross_attention_dim=6,
        attention_head_dim=2,
    )
    dit = diffusers.DiTTransformer2DModel(
        num_attention_heads=2, attention_head_dim=4, num_layers=2, sample_size=8, num_embeds_ada_norm=30
    )
    bart = {f"{side}_{key}": 2 for side in ("encoder", "decoder") for key in ("attention_heads", "ffn_dim")}
    return {
        "resnet": (
            pretrained("ResNetForImageClassification", embedding_size=8, hidden_sizes=[8, 16], depths=[1, 2]),
            lambda n: pictures(8 * n + 8)(n),
            [0, 2, 3],
        ),
        "convnext": (
            pretrained("ConvNextModel", num_stages=2, hidden_sizes=[8, 12], depths=[1, 1], layer_scale_init_value=1.0),
            pictures(16),
            BATCH,
        ),
        "dinov2": (pretrained("Dinov2Model", **SMALL, image_size=16, patch_size=4, mlp_ratio=2), pictures(24), BATCH),
        "swin": (
            pretrained("SwinModel", image_size=16, patch_size=2, embed_dim=8, depths=[2], num_heads=[2], window_size=4),
            pictures(16),
            [],
        ),
        "unet": (
            randomised(unet),
            lambda n: {
                "sample": torch.randn(n, 4, 8, 8),
                "timestep": ids(n),
                "encoder_hidden_states": torch.randn(n, 5, 6),
            },
            BATCH,
        ),
        "dit": (
            randomised(dit),
            lambda n: {"hidden_states": torch.randn(n, 4, 8, 8), "timestep": ids(n), "class_labels": ids(n)},
            BATCH,
        ),
        "wav2vec2": (
            pretrained(
                "Wav2Vec2ForCTC",
                **SMALL,
                conv_dim=(8, 8),
                conv_stride=(5, 2),
                conv_kernel=(10, 3),
                num_conv_pos_embeddings=4,
                num_conv_pos_embedding_groups=2,
            ),
            lambda n: {"input_values": torch.randn(n, 130 * n)},
            BATCH_AND_LENGTH,
        ),
        "bart": (
            pretrained(
                "BartForConditionalGeneration",
                **bart,
                encoder_layers=1,
                decoder_layers=1,
                d_model=16,
                vocab_size=32,
                max_position_embeddings=32,
                use_cache=False,
            ),
            lambda n: text(n) | {"decoder_input_ids": ids(n, n + 2)},
            BATCH_AND_LENGTH,
        ),
        "olmo2": (
            pretrained("Olmo2ForCausalLM", **DECODER, tie_word_embeddings=True, use_cache=False),
            text,
            BATCH_AND_LENGTH,
        ),
        "recurrent": (randomised(Recurrent()), lambda n: {"x": torch.randn(n, 4, 5)}, []),
        "awkward": (Awkward().eval(), lambda n: {"ids": ids(n, 2 * n + 1), "gain": torch.rand(n)}, BATCH_AND_LENGTH),
    }


def outputs_of(model: nn.Module, inputs: Tensors) -> Tensors:
    with torch.no_grad():
        result = model(**{name: tensor.clone() for name, tensor in inputs.items()})
    if isinstance(result, torch.Tensor):
        return {"output": result}
    return dict(result) if isinstance(result, dict) else {f"output.{index}": item for index, item in enumerate(result)}


def save_case(folder: Path, inputs: Tensors, outputs: Tensors, suffix: str = "") -> None:
    for name, tensors in (("inputs", inputs), ("expected", outputs)):
        copies = {key: tensor.contiguous().clone() for key, tensor in tensors.items()}
        save_file(copies, folder / f"{name}{suffix}.safetensors")


def save_plainly(model: nn.Module, inputs: Tensors, varying: list[int], path: Path) -> None:
    shapes = {name: {axis: Dim.AUTO for axis in varying if axis < tensor.dim()} for name, tensor in inputs.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.export.save(torch.export.export(model, (), inputs, dynamic_shapes=shapes), path)
    shrink(path)


def shrink(path: Path) -> None:
    """Deflates the graph, and empties its notes on source lines. Weights stay as they were written."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            is_text = name.endswith(".json")
            kept = SOURCE_NOTES.sub(rb'"\1": ""', data) if is_text else data
            archive.writestr(zipfile.ZipInfo(name), kept, zipfile.ZIP_DEFLATED if is_text else zipfile.ZIP_STORED)


def write_decoder(name: str, model: Any) -> None:
    """As the helper exports it, with what transformers generates from a padded batch."""
    folder = GRAPHS / name
    with tempfile.TemporaryDirectory() as source:
        model.save_pretrained(source)
        shutil.copytree(source, folder)
    shrink(layerlane_export.export_pretrained(folder))
    inputs = text(2)
    inputs["attention_mask"] = inputs["attention_mask"].flip(1)
    result = model.generate(
        **inputs, max_new_tokens=9, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    save_case(folder, inputs, {"logits": torch.stack(result.logits, 1), "sequences": result.sequences})


class Branching(nn.Module):
    """Gives the opposite sign for sizes that export did not see."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows, columns = x.shape
        return x * self.scale if columns % 4 == 0 and columns / rows > 1.5 else -x


class Single(nn.Module):
    """Has code of its own for a size of 1, of which export records nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((1,), 2.0))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return -x if x.shape[1] == 1 else x * self.scale


class Indexing(nn.Module):
    """Uses each row of its input as another kind of index."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(6, 4)

    def forward(self, ids: torch.Tensor) -> tuple[torch.Tensor, ...]:
        x = self.embed(ids[0] + 2)
        chosen = x[:, ids[1]], x[0, :3].gather(0, ids[2]), nn.functional.one_hot(ids[3], 7)
        return *chosen, nn.functional.cross_entropy(x, ids[4], reduction="sum")


def write_checked_ones() -> None:
    save_plainly(Branching(), {"x": torch.ones(3, 8)}, [0, 1], GRAPHS / "small/branching.pt2")
    save_plainly(Indexing(), {"ids": torch.zeros(5, 1, dtype=torch.long)}, [], GRAPHS / "small/indexing.pt2")


def write_single_ones() -> None:
    inputs = {"x": torch.ones(3, 4)}
    save_plainly(Single(), inputs, [0, 1], GRAPHS / "small/single_plain.pt2")
    shrink(layerlane_export.export_module(Single(), inputs, GRAPHS / "small/single.pt2", {"x": [0, 1]}))


def write_refused_llamas() -> None:
    """Those that the built-in Llama refuses for a key of their config."""
    torch.manual_seed(2)
    write_decoder("not_causal", pretrained("LlamaForCausalLM", **DECODER, is_causal=False))
    write_decoder("leftover_window", pretrained("LlamaForCausalLM", **DECODER, sliding_window=8))


def write_small_ones() -> None:
    model = Regions().eval()
    save_plainly(model, {"x": torch.randn(2, 8)}, BATCH, GRAPHS / "regions/model.pt2")
    for suffix, sign in (("", 1), ("_low", -1)):
        inputs = {"x": sign * torch.rand(3, 8)}
        save_case(GRAPHS / "regions", inputs, outputs_of(model, inputs), suffix)

    row = {"input": torch.randn(2, 4)}
    save_plainly(nn.Sequential(nn.Linear(4, 4), nn.Sequential(Custom())), row, [], GRAPHS / "small/custom.pt2")
    save_plainly(nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)), row, [], GRAPHS / "small/training.pt2")
    # These two stay just as PyTorch wrote them.
    layers = nn.Sequential(nn.Linear(4, 3), nn.Softmax(-1)).eval()
    layerlane_export.export_module(layers, row, GRAPHS / "small/softmax.pt2", {"input": BATCH})
    folder = GRAPHS / "weightless"
    folder.mkdir()
    save_file(layers.state_dict(), folder / "model.safetensors")
    save_case(folder, row, outputs_of(layers, row))
    layerlane_export.export_module(layers.to("meta"), row, folder / "model.pt2", {"input": BATCH})


def write_real_ones() -> None:
    """Graphs without weights, for the tests to put beside the checkpoints that they download."""
    picture = Image.open(GRAPHS.parent / "hub/clock.png")
    for name, kind, output in (
        ("microsoft/resnet-50", transformers.AutoModelForImageClassification, "logits"),
        ("facebook/dinov2-small", transformers.AutoModel, "pooler_output"),
    ):
        folder = GRAPHS / Path(name).name
        processor = transformers.AutoImageProcessor.from_pretrained(name)
        folder.mkdir()
        outputs = outputs_of(kind.from_pretrained(name), processor(picture, return_tensors="pt"))
        save_file({output: outputs[output].clone()}, folder / "expected.safetensors")
        with tempfile.TemporaryDirectory() as scratch:
            shrink(Path(shutil.copy(layerlane_export.export_pretrained(name, scratch), folder)))


def main() -> None:
    shutil.rmtree(GRAPHS, ignore_errors=True)
    torch.manual_seed(1)
    for name, (model, make_inputs, varying) in architectures().items():
        save_plainly(model, make_inputs(2), varying, GRAPHS / name / "model.pt2")
        # Other sizes than it was exported with, if they may vary.
        inputs = make_inputs(3 if varying else 2)
        save_case(GRAPHS / name, inputs, outputs_of(model, inputs))
    write_small_ones()
    write_decoder("granite", pretrained("GraniteForCausalLM", **DECODER, residual_multiplier=0.5))
    write_decoder("cohere2", pretrained("Cohere2ForCausalLM", **DECODER, sliding_window=4))
    write_decoder("olmoe", pretrained("OlmoeForCausalLM", **DECODER, num_experts=4, num_experts_per_tok=2))
    write_real_ones()
    write_checked_ones()
    write_single_ones()
    write_refused_llamas()


if __name__ == "__main__":
    main()
