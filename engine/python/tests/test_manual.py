"""The examples in the manual. Those of one page share their variables, and its `toml` examples are files."""

import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]


@pytest.mark.parametrize("page", [PACKAGE / "README.md", PACKAGE.parents[1] / "docs/python.md"], ids=lambda it: it.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    for contents, name in re.findall(r"^```toml\n(# (\S+)\n.*?)^```", text, re.DOTALL | re.MULTILINE):
        Path(name).write_text(contents, encoding="utf-8")
    examples = list(re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    assert examples
    variables = {}
    for example in examples:
        lines_before = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(lines_before + example[1], str(page), "exec"), variables)
