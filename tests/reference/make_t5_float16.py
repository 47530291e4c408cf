"""Write transformers' logits for the tiny T5s, with a hidden state too large for float16, as real T5s have."""

import torch
import transformers
from make_models import FIXTURES
from safetensors.torch import load_file, save_file

# T5HalfTest scales the same weights by the same power of two.
GAIN = 2.0**17


def logits_of(name: str, dtype: torch.dtype) -> torch.Tensor:
    folder = FIXTURES / "models" / name
    model = transformers.T5ForConditionalGeneration.from_pretrained(folder, dtype=dtype)
    for key, parameter in model.named_parameters():
        if key.endswith(".wo.weight"):
            parameter.mul_(GAIN)
    given = load_file(folder / "expected.safetensors")["sequences"][:, :-1]
    return model(**load_file(folder / "inputs.safetensors"), decoder_input_ids=given).logits.contiguous()


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    dtypes = {"float32": torch.float32, "float16": torch.float16}
    logits = {f"{name}.{key}": logits_of(name, dtype) for name in ("t5", "flan_t5") for key, dtype in dtypes.items()}
    save_file(logits, FIXTURES / "t5_float16.safetensors")
