import json
from textwrap import indent

import pytest

from aclprobe.acl.call import Scalar, Tensor
from aclprobe.callfiles.reading import calls_in
from aclprobe.callfiles.text import TextStream
from tests.callfiles.test_atk import attribute, tensor

CLAMP = ("ClampTensor", tensor("x", [2, 3]), tensor("low", [3]), tensor("high", []))
AMAX = ("Amax", tensor("x", [4, 6]), [attribute("dim", 1, "attrs")] * 2, attribute("keep", False))
X, LOW, HIGH = (Tensor(shape, "FLOAT16", "ND") for shape in [(2, 3), (3,), ()])


def executor(body, method="init_by_input_data(self, data)", name="mine"):
    return f"@register({name!r})\nclass Executor(Base):\n    def {method}:\n{indent(body, ' ' * 8)}\n"


def formats(body, name="mine"):
    return executor(body, "get_format(self, data, index=None, name=None)", name)


@pytest.fixture
def read(catalog, tmp_path):
    def read(script, api, *inputs):
        (tmp_path / "executor.py").write_text(script)
        case = {"name": "f", "aclnn_name": api, "api_type": "mine", "inputs": inputs}
        (tmp_path / "atk.json").write_text(json.dumps([case]))
        [(_, call)] = calls_in(TextStream.from_file(tmp_path / "atk.json"), catalog, "A2")
        return call

    return read


@pytest.mark.parametrize(
    ("body", "low", "high"),
    [
        ("data.kwargs['low'] = data.kwargs['low'].contiguous().to(self.device)", LOW, HIGH),
        ("for i in rows():\n  data.kwargs['low'][i] = draw()", LOW, HIGH),
        ("if self.device == 'cpu':\n  data.kwargs['low'] = draw()", LOW, HIGH),
        ("if self.device != 'cpu':\n  return\ndata.kwargs['low'] = draw()", LOW, HIGH),
        ("data.kwargs['low'] = TensorPtr()", None, HIGH),
        ("data.kwargs['low'] = data.kwargs['low'].to(torch.int32)", Tensor((3,), "INT32", "ND"), HIGH),
        ("data.kwargs['low'] = torch.arange(6).reshape(data.kwargs['x'].shape)", Tensor((2, 3), "INT64", "ND"), HIGH),
        ("a, b = f(data)\nif len(a[2].pytensor.shape) == 0:\n  a[2] = None\nreturn a, b", LOW, None),
        ("a, b = f(data)\nif type(a[1]).__name__ == 'c_void_p':\n  a[1] = None\nreturn a, b", LOW, HIGH),
        ("a, b = f(data)\na[2], a[3] = a[3], a[2]\nreturn a, b", LOW, HIGH),
        ("del data.kwargs['low']\na, b = f(data)\na.insert(1, ctypes.c_void_p(0))\nreturn a, b", None, HIGH),
    ],
)
def test_a_change_that_follows_from_the_case_is_made(read, body, low, high):
    assert read(executor(body), *CLAMP).args[:3] == (X, low, high)


@pytest.mark.parametrize(
    "body",
    [
        "data.kwargs['low'] = draw()",
        "inputs = data.kwargs\ninputs['low'] = draw()",
        "if draw():\n  data.kwargs['low'] = None",
        "if draw():\n  return\ndata.kwargs['low'] = None",
        "data.kwargs['low'].unsqueeze_(0)",
        "data.kwargs['low'] = data.kwargs['low'].to(draw())",
        "prepare(data)",
    ],
)
def test_an_input_that_only_a_run_would_give_is_named(read, body):
    helper = "def prepare(given):\n    given.kwargs['low'] = draw()\n    prepare(given)\n"
    assert "passed for low: its script executor.py" in str(read(helper + executor(body), *CLAMP))


def test_attributes_are_changed_too(read):
    assert read(executor("data.kwargs['dim'] = np.unique(data.kwargs['dim']).tolist()"), *AMAX).args[1] == (1,)
    assert read(executor("data.kwargs['dim'][0] = 0"), *AMAX).args[1] == (0, 1)
    assert "passed for dim" in str(read(executor("data.kwargs['dim'].append(draw())"), *AMAX))
    swap = executor("k = data.kwargs\nif k['a'] > k['b']:\n  k['a'], k['b'] = k['b'], k['a']")
    call = read(swap, "Adds", tensor("x", [2]), attribute("a", 5, "scalar"), attribute("b", 2, "scalar"))
    assert call.args[1:3] == (Scalar(2, "INT64"), Scalar(5, "INT64"))


def test_formats_are_the_scripts(read):
    body = "if name == 'x' and data.kwargs['x'].dim() == 2:\n  return AclFormat.ACL_FORMAT_NC\n"
    script = formats(body + "return AclFormat.ACL_FORMAT_ND")
    assert [each.format for each in read(script, *CLAMP).args[:3]] == ["NC", "ND", "ND"]
    assert "passed for x:" in str(read(script + formats("return AclFormat.ACL_FORMAT_ND", "aclnn_function"), *CLAMP))
    assert "passed for x, low, high" in str(read(formats("return draw()"), *CLAMP))


@pytest.mark.parametrize("script", [executor("data.kwargs['low'] = draw()", name="other"), "register(((", "register\0"])
def test_a_script_that_the_case_cannot_use_changes_nothing(read, script):
    assert read(script, *CLAMP).args[:3] == (X, LOW, HIGH)


def test_a_script_is_never_run(read, tmp_path):
    touch = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert read(f"{touch}\n" + executor(f"{touch}\ndata.kwargs['low'] = None"), *CLAMP).args[1] is None
    assert not (tmp_path / "ran").exists()
