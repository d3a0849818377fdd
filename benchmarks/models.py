"""Runs models through torch_npu, and compares their results and times with those of torch on the CPU.

    aclprobe trace --target reference --refuse -- python benchmarks/models.py [WORKLOAD ...]

It needs torch-npu and transformers, and fetches distilgpt2 and distilbert from Hugging Face.
"""

import copy
import sys
import time

import torch
import torch_npu  # noqa: F401 (it adds the device "npu")
import transformers
from torch import nn

REPEATS = 3
SENTENCE = torch.tensor([[464, 2068, 7586, 2183, 1877, 625, 262, 1693]])


def training(model, optimizer_of, loss_of):
    """One step. The results are the loss, the gradients and the new weights."""

    def run(model, device):
        model.train().zero_grad()
        loss = loss_of(model, device)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer_of(model.parameters()).step()
        return {
            "loss": [loss],
            "gradients": [weight.grad for weight in model.parameters() if weight.grad is not None],
            "weights": list(model.parameters()),
        }

    return model, run


def generating(model, tokens, count):
    def run(model, device):
        given = tokens.to(device)
        options = {"do_sample": False, "return_dict_in_generate": True, "output_logits": True, "pad_token_id": 0}
        made = model.generate(given, attention_mask=torch.ones_like(given), max_new_tokens=count, **options)
        return {"tokens": [made.sequences], "logits": made.logits}

    return model.eval(), run


def mlp_training():
    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    x, labels = torch.randn(32, 64), torch.randint(10, (32,))
    return training(
        model,
        torch.optim.AdamW,
        lambda model, device: nn.functional.cross_entropy(model(x.to(device)), labels.to(device)),
    )


def resnet18_training():
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], num_labels=10
    )
    images, labels = torch.randn(4, 3, 64, 64), torch.randint(10, (4,))
    return training(
        transformers.ResNetForImageClassification(config),
        lambda weights: torch.optim.SGD(weights, lr=0.01, momentum=0.9),
        lambda model, device: model(images.to(device), labels=labels.to(device)).loss,
    )


def distilgpt2_generating():
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", use_kernels=False)
    return generating(model, SENTENCE, 8)


def distilbert_inference():
    # aclnnGelu is the tanh form, which torch_npu uses for both.
    model = transformers.AutoModel.from_pretrained(
        "distilbert/distilbert-base-uncased", activation="gelu_pytorch_tanh", use_kernels=False
    )
    tokens, mask = SENTENCE.repeat(2, 1), torch.tensor([[1] * 8, [1] * 5 + [0] * 3])

    @torch.no_grad()
    def run(model, device):
        return {"states": [model(tokens.to(device), attention_mask=mask.to(device)).last_hidden_state]}

    return model.eval(), run


def small_llama():
    sizes = {"vocab_size": 256, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(num_attention_heads=4, num_key_value_heads=2, **sizes)
    return transformers.LlamaForCausalLM(config).to(torch.bfloat16)


def llama_generating():
    return generating(small_llama(), SENTENCE % 256, 8)


def llama_training():
    tokens = torch.randint(256, (2, 16))
    return training(
        small_llama(), torch.optim.AdamW, lambda model, device: model(tokens.to(device), labels=tokens.to(device)).loss
    )


# Each with the largest difference that it may show, relative to the largest value of a result.
WORKLOADS = {
    workload.__name__: (workload, tolerance)
    for workload, tolerance in (
        (mlp_training, 1e-4),
        (resnet18_training, 1e-3),
        (distilgpt2_generating, 1e-4),
        (distilbert_inference, 1e-4),
        (llama_generating, 3e-2),
        (llama_training, 3e-2),
    )
}


def measure(model, run, device):
    """The results of the first run, and the least time of the later ones."""
    model = copy.deepcopy(model).to(device)
    results = {
        name: torch.cat([tensor.detach().cpu().flatten().float() for tensor in tensors])
        for name, tensors in run(model, device).items()
    }
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        run(model, device)
        times.append(time.perf_counter() - start)
    return results, min(times)


def agrees(name):
    workload, tolerance = WORKLOADS[name]
    torch.manual_seed(0)
    model, run = workload()
    (expected, cpu_time), (got, npu_time) = (measure(model, run, device) for device in ("cpu", "npu"))
    errors = {key: float((got[key] - value).abs().max() / value.abs().max()) for key, value in expected.items()}
    same = all(error <= (0 if key == "tokens" else tolerance) for key, error in errors.items())
    print(
        f"{name:22} {'agrees' if same else 'DIFFERS'}  {npu_time * 1000:7.1f} ms, {npu_time / cpu_time:4.1f} times the "
        f"CPU's; differences: {', '.join(f'{key} {error:.0e}' for key, error in errors.items())}",
        flush=True,
    )
    return same


if __name__ == "__main__":
    if unknown := [name for name in sys.argv[1:] if name not in WORKLOADS]:
        sys.exit(f"{unknown[0]} is not one of {', '.join(WORKLOADS)}")
    torch.set_num_threads(1)  # as many as the reference uses
    sys.exit(False in [agrees(name) for name in sys.argv[1:] or WORKLOADS])
