"""The inputs that each target starts from, and its vocabulary. They come from the repository's tests and manual."""

import re
import tomllib
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

# Longer inputs are slow, and a mutation is less likely to meet the part that matters.
LONGEST_PROGRAM = 2500
FILE_SEPARATOR = "\n---\n"

STRING_LITERAL = re.compile(r"""r#"(.*?)"\#|\br"(.*?)"|"((?:[^"\\]|\\.)*)"|'\\?.'|//[^\n]*""", re.DOTALL)
VARIABLE = re.compile(r"""(?<![\w.:"'])(?:[a-z]\w*\.(?=[a-z]\w*\b(?!\()))?([a-z]\w*)\b(?![(!:"]| = )""")
NOT_VARIABLE = re.compile(r"as|break|else|false|for|if|in|let|match|mut|true|bool|[iuf]\d+")


def read_all(*patterns: str) -> list[str]:
    return [path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def as_toml(text: str) -> dict[str, object]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}


@cache
def texts() -> list[str]:
    """Scenes, kernel files, the manual's examples and the strings in the Rust tests."""
    found = read_all(
        "tests/conformance/*/*.toml", "tests/acceptance/*/*.toml", "tests/acceptance/*/*.rs", "scenes/*.rs"
    )
    for page in read_all("docs/*.md"):
        found += re.findall(r"```(?:toml|weft|rust)\n(.*?)```", page, re.DOTALL)
    for source in read_all("engine/tests/suite/**/*.rs", "kernels/tests/compiler/*.rs"):
        for hashed, raw, plain in STRING_LITERAL.findall(source):
            unescaped = re.sub(r"\\\n\s*", "", plain).replace("\\n", "\n").replace('\\"', '"')
            found.append(hashed or raw or unescaped)
    return [re.sub(r"(?m)^\s*(//|# ).*\n|^ +", "", text) for text in found if text]


@cache
def scenes() -> list[str]:
    keys = {"entities", "params", "step", "check", "setup", "output"}
    return [text for text in texts() if keys & as_toml(text).keys()]


def kernel_files() -> list[str]:
    sources = [str(as_toml(scene).get("source", "")) for scene in scenes()]
    others = [text for text in texts() if not as_toml(text) and "weft::" not in text]
    return [text for text in sources + others if "fn " in text]


def expressions_in(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from expressions_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str) and key in ("that", "value", "to", "fill", "print", "equals"):
                yield item
            yield from expressions_in(item)


def expressions() -> list[str]:
    """Those of other scenes are given the names in `expressions.toml`."""
    names = "aaaaabbuuvvnkcmt"

    def rename(match: re.Match[str]) -> str:
        return match[0] if NOT_VARIABLE.fullmatch(match[1]) else names[zlib.crc32(match[1].encode()) % len(names)]

    borrowed = [text for scene in scenes() for text in expressions_in(as_toml(scene))]
    borrowed += [text for text in texts() if re.fullmatch(r"[a-z_]+\([^\n`]*\)", text)]
    borrowed += manual_phrases()
    return (HERE / "expressions.txt").read_text().splitlines() + [VARIABLE.sub(rename, text) for text in borrowed]


def manual_phrases() -> list[str]:
    pages = "builtins language scenes procedures solving minimising sparse transforms toolkit fields derivatives"
    text = "".join(read_all(*(f"docs/{page}.md" for page in pages.split())))
    return [phrase.replace("\\|", "|") for phrase in re.findall(r"`([^`\n]*\w\([^`\n]*)`", text) if ".." not in phrase]


def variants() -> list[str]:
    """Each small scene as the base of another, and some in chains of three."""
    small = [scene for scene in scenes() if len(scene) < 400 and "extends" not in scene]
    chains = [read_all("tests/acceptance/procedures/variant.toml", "tests/acceptance/procedures/base.toml")]
    for number, scene in enumerate(small):
        variant = 'extends = "base.toml"\n' + (small[number - 1] if number % 2 else "steps = 2\n")
        bases = [scene] if number % 3 else ['extends = "deeper.toml"\n' + scene, small[number - 2]]
        chains.append([variant, *bases])
    return [FILE_SEPARATOR.join(chain) for chain in chains]


def files(pattern: str, *starts: str) -> list[bytes]:
    written = [text.encode() for text in texts() if text.lstrip().startswith(starts)]
    return written + [path.read_bytes() for path in sorted(ROOT.glob(f"tests/meshes/{pattern}"))]


def programs(found: list[str]) -> list[bytes]:
    return [text.encode() for text in found if len(text) <= LONGEST_PROGRAM]


SEEDS = {
    "matrix_market": lambda: files("*.mtx", "%%Matrix"),
    "gmsh": lambda: files("*.msh", "$MeshFormat"),
    "vtk": lambda: files("*.vt[kui]", "# vtk", "<VTKFile", "<?xml"),
    "expressions": lambda: programs(expressions()),
    "procedures": lambda: programs([text for text in kernel_files() if "#[procedure]" in text]),
    "kernels": lambda: programs([text for text in kernel_files() if "#[procedure]" not in text]),
    "scenes": lambda: programs(scenes()),
    "extends": lambda: programs(variants()),
}

# The source of each reader, whose strings are the words of its format.
READERS = {"matrix_market": "matrix_market.rs", "gmsh": "gmsh/*.rs", "vtk": "vtk/*.rs"}


def format_words(target: str) -> list[str]:
    sources = read_all(f"engine/src/io/read/{READERS[target]}") if target in READERS else []
    return sorted({word for source in sources for word in re.findall(r'"([\w$%-]+)"', source)})


def vocabulary(target: str) -> bytes:
    if target in READERS:
        return b"\n".join([*SEEDS[target](), " ".join(format_words(target)).encode()])
    phrases = (HERE / "expressions.txt").read_text().splitlines() + manual_phrases()
    phrases += (HERE / "oddities.txt").read_text().splitlines()
    if target in ("scenes", "extends"):
        phrases += scenes()
    elif target != "kernels":
        phrases += expressions()
    return b"\n".join([*SEEDS[target](), *programs(phrases)])
