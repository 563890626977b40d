"""usage: rust_items.py FOLDER...

Prints the public items of crates, with their signatures, from their folders of `cargo doc`.
Rustdoc's JSON would need a nightly compiler.
"""

import html
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The name of the trait that an `impl` is of, with its arguments.
TRAIT = re.compile(r"impl(?:<.*?>)? (!?\w+\S*) for ")
# Programs rely on these without naming them. Other traits that the compiler adds come and go with it.
AUTOMATIC = {"Send", "Sync"}
SECTION = re.compile(r'<h2 id="([\w-]+)"')
HEADER = re.compile(r'<h([34]) class="code-header">(.*?)</h\1>', re.DOTALL)
DECLARATION = re.compile(r'<pre class="rust item-decl">(.*?)</pre>', re.DOTALL)


def text_of(markup: str) -> str:
    """The code in some HTML, on one line."""
    markup = re.sub(r'<summary.*?</summary>|<a [^>]*class="tooltip".*?</a>', "", markup)
    markup = re.sub(r"</?div[^>]*>", " ", markup)
    code = html.unescape(re.sub(r"<[^>]*>", "", markup))
    words = " ".join(re.sub(r"//.*|/\*.*?\*/", "", code).split())
    return re.sub(r"(?<=\() |,(?= ?\))|(?<=,) (?=\))", "", words).rstrip(",")


def lines_of(page: str) -> Iterator[str]:
    """An item's declaration, its own methods, and the traits that it implements."""
    yield text_of(DECLARATION.findall(page)[0])
    pieces = SECTION.split(page)
    sections = dict(zip(pieces[1::2], pieces[2::2]))

    def headers(section: str, level: str) -> list[str]:
        found = HEADER.findall(sections.get(section, ""))
        return sorted(text_of(markup) for own, markup in found if own == level)

    def traits(section: str) -> set[str]:
        return {name for line in headers(section, "3") for name in TRAIT.findall(line)}

    yield from headers("implementations", "4")
    yield from headers("foreign-impls", "3")
    implemented = traits("trait-implementations") - {"StructuralPartialEq"}
    implemented |= traits("synthetic-implementations") & AUTOMATIC
    if implemented:
        yield "implements " + ", ".join(sorted(implemented))


def main() -> None:
    for folder in map(Path, sys.argv[1:]):
        index = (folder / "all.html").read_text()
        for link, name in sorted(
            re.findall(r'<li><a href="(\w[\w/]*\.\w+\.html)">(.*?)</a>', index),
            key=lambda item: item[1],
        ):
            print(f"{folder.name}::{name}")
            for line in lines_of((folder / link).read_text()):
                print(f"    {line}")


if __name__ == "__main__":
    main()
