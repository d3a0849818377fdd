"""An ordinary torch_npu program. test_torch_npu.py runs it on the SDK."""

import copy

import torch
import torch_npu
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2))
        self.head = nn.Linear(16, 5)

    def forward(self, images):
        tokens = self.features(images).flatten(2).transpose(1, 2)[:, None]
        attended = nn.functional.scaled_dot_product_attention(tokens, tokens, tokens, is_causal=True)
        return self.head(attended.mean((1, 2)))


def trained(model, images, labels):
    optimizer = torch.optim.AdamW(model.parameters(), eps=1e-3)
    for _ in range(2):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return [loss, *model.parameters(), *(weight.grad for weight in model.parameters())]


def lstm_gradients(lstm, steps):
    """The last states are not used, so their gradients are null."""
    return torch.autograd.grad(lstm(steps)[0].sum(), list(lstm.parameters()))


def selections(x):
    return [x.nonzero(), x[x > 1], x.masked_select(x > 9), *x.unique(return_counts=True), x.unique_consecutive()]


torch.manual_seed(0)
net, images, labels = Net(), torch.randn(2, 3, 8, 8), torch.tensor([1, 4])
on_npu = trained(copy.deepcopy(net).npu(), images.npu(), labels.npu())
torch.testing.assert_close(on_npu, trained(net, images, labels), check_device=False, atol=1e-4, rtol=1e-4)
print("trained on", torch.npu.get_device_name())

lstm, steps = nn.LSTM(5, 4), torch.randn(3, 2, 5)
on_npu = lstm_gradients(copy.deepcopy(lstm).npu(), steps.npu())
torch.testing.assert_close(on_npu, lstm_gradients(lstm, steps), check_device=False)

x = torch.randint(3, (4, 5))
torch.testing.assert_close(selections(x.npu()), selections(x), check_device=False)
torch.testing.assert_close(torch_npu.npu_format_cast(images.npu(), torch_npu.Format.ND).cpu(), images)

try:  # torch_npu has no aclnn path for two layers
    nn.LSTM(5, 4, num_layers=2).npu()(torch.ones(3, 1, 5).npu())
except RuntimeError as error:
    print(error)
