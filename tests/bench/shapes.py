"""The shapes of real models, as transformers' configs and tensor names."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

# The quantised GGUFs that the benchmark writes, each named after its main type.
MIXES = ("Q4_K_M", "Q8_0", "IQ4_XS", "MXFP4")


def has_more_bits(layer: int, layers: int) -> bool:
    """Whether llama.cpp's Q4_K_M keeps this layer's values and down projection in Q6_K."""
    eighth = layers // 8
    return layer < eighth or layer >= 7 * layers // 8 or (layer - eighth) % 3 == 2


@dataclass(frozen=True)
class Shape:
    hidden: int
    inner: int
    layers: int
    heads: int
    key_value_heads: int
    vocabulary: int = 32000
    is_tied: bool = False

    def config(self) -> dict[str, object]:
        return {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "dtype": "bfloat16",
            "vocab_size": self.vocabulary,
            "hidden_size": self.hidden,
            "intermediate_size": self.inner,
            "num_hidden_layers": self.layers,
            "num_attention_heads": self.heads,
            "num_key_value_heads": self.key_value_heads,
            "max_position_embeddings": 4096,
            "rms_norm_eps": 1e-5,
            "tie_word_embeddings": self.is_tied,
            "eos_token_id": None,
        }

    def tensors(self) -> Iterator[tuple[str, str, tuple[int, ...]]]:
        """Each tensor's name in transformers, its name in llama.cpp, and its sizes."""
        keys = self.hidden // self.heads * self.key_value_heads
        yield "model.embed_tokens.weight", "token_embd.weight", (self.vocabulary, self.hidden)
        for layer in range(self.layers):
            for ours, theirs, sizes in (
                ("input_layernorm", "attn_norm", (self.hidden,)),
                ("self_attn.q_proj", "attn_q", (self.hidden, self.hidden)),
                ("self_attn.k_proj", "attn_k", (keys, self.hidden)),
                ("self_attn.v_proj", "attn_v", (keys, self.hidden)),
                ("self_attn.o_proj", "attn_output", (self.hidden, self.hidden)),
                ("post_attention_layernorm", "ffn_norm", (self.hidden,)),
                ("mlp.gate_proj", "ffn_gate", (self.inner, self.hidden)),
                ("mlp.up_proj", "ffn_up", (self.inner, self.hidden)),
                ("mlp.down_proj", "ffn_down", (self.hidden, self.inner)),
            ):
                yield f"model.layers.{layer}.{ours}.weight", f"blk.{layer}.{theirs}.weight", sizes
        yield "model.norm.weight", "output_norm.weight", (self.hidden,)
        if not self.is_tied:
            yield "lm_head.weight", "output.weight", (self.vocabulary, self.hidden)

    def size(self) -> int:
        """In bytes, as bfloat16."""
        return sum(2 * math.prod(sizes) for _, _, sizes in self.tensors())


# TinyLlama, SmolLM2 and Llama 2, and what stands in for any of them in a rehearsal. Quantised blocks need rows of 256.
SHAPES = {
    "tiny": Shape(128, 256, 4, 2, 1),
    "tiny in blocks": Shape(256, 512, 4, 4, 2, 4096),
    "1.1B": Shape(2048, 5632, 22, 32, 4),
    "1.7B": Shape(2048, 8192, 24, 32, 32, 49152, is_tied=True),
    "7B": Shape(4096, 11008, 32, 32, 32),
    "13B": Shape(5120, 13824, 40, 40, 40),
}
