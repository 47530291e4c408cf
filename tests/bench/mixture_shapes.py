"""The shapes of two current mixtures of experts, as their 4-bit GGUFs have them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from shapes import has_more_bits

# A tensor's name, its sizes, and its type.
Tensor = tuple[str, tuple[int, ...], str]
Keys = dict[str, int | float | str | list[int]]


@dataclass(frozen=True)
class Mixture:
    architecture: str
    vocabulary: int
    hidden: int
    layers: int
    heads: int
    key_value_heads: int
    head_size: int
    experts: int
    chosen: int
    inner: int

    def keys(self) -> Keys:
        return {
            "vocab_size": self.vocabulary,
            "context_length": 131072,
            "embedding_length": self.hidden,
            "block_count": self.layers,
            "attention.head_count": self.heads,
            "attention.head_count_kv": self.key_value_heads,
            "attention.key_length": self.head_size,
            "attention.value_length": self.head_size,
            "attention.layer_norm_rms_epsilon": 1e-5,
            "expert_count": self.experts,
            "expert_used_count": self.chosen,
            "expert_feed_forward_length": self.inner,
        }

    def table_types(self) -> tuple[str, str]:
        """Of the embedding and of the head."""
        raise NotImplementedError

    def block(self, layer: int) -> Iterator[Tensor]:
        raise NotImplementedError

    def tensors(self) -> Iterator[Tensor]:
        embedding, head = self.table_types()
        yield "token_embd.weight", (self.vocabulary, self.hidden), embedding
        for layer in range(self.layers):
            shared = [
                ("attn_norm.weight", (self.hidden,), "F32"),
                ("post_attention_norm.weight", (self.hidden,), "F32"),
                ("ffn_gate_inp.weight", (self.experts, self.hidden), "F32"),
            ]
            for name, sizes, kind in (*shared, *self.block(layer)):
                yield f"blk.{layer}.{name}", sizes, kind
        yield "output_norm.weight", (self.hidden,), "F32"
        yield "output.weight", (self.vocabulary, self.hidden), head


@dataclass(frozen=True)
class Qwen35(Mixture):
    """As Q4_K_M. Three delta-nets come before each layer of attention."""

    key_heads: int = 16
    value_heads: int = 32
    state_size: int = 128

    def keys(self) -> Keys:
        return super().keys() | {
            "expert_shared_feed_forward_length": self.inner,
            "full_attention_interval": 4,
            "rope.freq_base": 1e7,
            "rope.dimension_count": self.head_size // 4,
            "rope.dimension_sections": [11, 11, 10, 0],
            "ssm.conv_kernel": 4,
            "ssm.state_size": self.state_size,
            "ssm.group_count": self.key_heads,
            "ssm.time_step_rank": self.value_heads,
            "ssm.inner_size": self.value_heads * self.state_size,
        }

    def table_types(self) -> tuple[str, str]:
        return "Q4_K", "Q6_K"

    def block(self, layer: int) -> Iterator[Tensor]:
        finer = "Q6_K" if has_more_bits(layer, self.layers) else "Q4_K"
        if layer % 4 == 3:
            queries, keys = self.heads * self.head_size, self.key_value_heads * self.head_size
            yield "attn_q.weight", (2 * queries, self.hidden), "Q4_K"
            yield "attn_k.weight", (keys, self.hidden), "Q4_K"
            yield "attn_v.weight", (keys, self.hidden), finer
            yield "attn_q_norm.weight", (self.head_size,), "F32"
            yield "attn_k_norm.weight", (self.head_size,), "F32"
            yield "attn_output.weight", (self.hidden, queries), "Q4_K"
        else:
            values = self.value_heads * self.state_size
            mixed = 2 * self.key_heads * self.state_size + values
            yield "attn_qkv.weight", (mixed, self.hidden), finer
            yield "attn_gate.weight", (values, self.hidden), "Q4_K"
            yield "ssm_beta.weight", (self.value_heads, self.hidden), "Q4_K"
            yield "ssm_alpha.weight", (self.value_heads, self.hidden), "Q4_K"
            yield "ssm_conv1d.weight", (mixed, 4), "F32"
            yield "ssm_a", (self.value_heads,), "F32"
            yield "ssm_dt.bias", (self.value_heads,), "F32"
            yield "ssm_norm.weight", (self.state_size,), "F32"
            yield "ssm_out.weight", (self.hidden, values), "Q4_K"
        yield "ffn_gate_inp_shexp.weight", (self.hidden,), "F32"
        for ending, count in (("exps", (self.experts,)), ("shexp", ())):
            yield f"ffn_gate_{ending}.weight", (*count, self.inner, self.hidden), "Q4_K"
            yield f"ffn_up_{ending}.weight", (*count, self.inner, self.hidden), "Q4_K"
            yield f"ffn_down_{ending}.weight", (*count, self.hidden, self.inner), finer


@dataclass(frozen=True)
class GptOss(Mixture):
    """With its experts in MXFP4, and the other matrices in Q8_0."""

    def keys(self) -> Keys:
        return super().keys() | {
            "feed_forward_length": self.inner,
            "attention.sliding_window": 128,
            "rope.freq_base": 150000.0,
            "rope.scaling.type": "yarn",
            "rope.scaling.factor": 32.0,
            "rope.scaling.original_context_length": 4096,
        }

    def table_types(self) -> tuple[str, str]:
        return "Q8_0", "Q8_0"

    def block(self, layer: int) -> Iterator[Tensor]:
        del layer
        queries, keys = self.heads * self.head_size, self.key_value_heads * self.head_size
        yield "attn_sinks.weight", (self.heads,), "F32"
        yield "ffn_gate_inp.bias", (self.experts,), "F32"
        for name, sizes in (
            ("attn_q", (queries, self.hidden)),
            ("attn_k", (keys, self.hidden)),
            ("attn_v", (keys, self.hidden)),
            ("attn_output", (self.hidden, queries)),
            ("ffn_gate_exps", (self.experts, self.inner, self.hidden)),
            ("ffn_up_exps", (self.experts, self.inner, self.hidden)),
            ("ffn_down_exps", (self.experts, self.hidden, self.inner)),
        ):
            yield f"{name}.weight", sizes, "MXFP4" if "exps" in name else "Q8_0"
            yield f"{name}.bias", sizes[:-1], "F32"


QWEN = Qwen35("qwen35moe", 248320, 2048, 40, 16, 2, 256, 256, 8, 512)
GPT_OSS = GptOss("gpt-oss", 201088, 2880, 24, 64, 8, 64, 32, 4, 2880)
# Each whole, cut down to fit in RAM, and in miniature for a rehearsal.
MIXTURES: dict[str, dict[str, Mixture]] = {
    "Qwen3.5-35B-A3B": {
        "whole": QWEN,
        "cut": replace(QWEN, layers=8),
        "tiny": Qwen35("qwen35moe", 4096, 256, 4, 2, 1, 256, 16, 2, 256, 1, 2),
    },
    "gpt-oss-20b": {
        "whole": GPT_OSS,
        "cut": replace(GPT_OSS, layers=6),
        "tiny": GptOss("gpt-oss", 4096, 288, 2, 4, 2, 64, 8, 2, 288),
    },
}
