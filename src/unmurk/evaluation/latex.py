"""Users' text as LaTeX that pdflatex compiles with no further package."""

import unicodedata

_SPECIAL = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': "''"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--", "—": "---", "’": "'"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "→": r"$\rightarrow$", "∞": r"$\infty$", "−": "$-$"}
    | {"±": r"$\pm$", "×": r"$\times$", "†": r"$^\dagger$", "²": "$^2$", "³": "$^3$", "µ": r"$\mu$"}
)
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau upsilon phi chi psi omega"  # noqa: E501
for _letter, _name in zip("αβγδεζηθικλμνξοπρςστυφχψω", _GREEK.split(), strict=True):
    _SPECIAL[_letter] = "o" if _name == "o" else f"$\\{_name}$"
    if _letter in "γδθλξπσυφψω":
        _SPECIAL[_letter.upper()] = f"$\\{_name.capitalize()}$"
_SPECIAL |= dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
_SPECIAL |= {letter: letter for letter in "ßæÆøØœŒłŁ"}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def escape_latex(text: str) -> str:
    return "".join(map(_escape, unicodedata.normalize("NFC", " ".join(text.split()))))


def _escape(character: str) -> str:
    """A character that the standard fonts lack is shown by its number."""
    if character in _SPECIAL or " " <= character <= "~":
        return _SPECIAL.get(character, character)
    match list(unicodedata.normalize("NFD", character)):
        case [letter, accent] if letter.isascii() and accent in _ACCENTS:
            return f"\\{_ACCENTS[accent]}{{{letter}}}"
    return f"[U+{ord(character):04X}]"
