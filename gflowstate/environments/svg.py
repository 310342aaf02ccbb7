"""The few SVG elements that the built-in environments draw with."""

from html import escape

INK = "#1f2933"
FAINT = "#cbd2d9"
ACCENT = "#d55e00"
BLUE = "#0072b2"


def picture(width: float, height: float, *elements: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" '
        f'viewBox="0 0 {width:g} {height:g}" font-family="sans-serif">'
        f"{box(0, 0, width, height, 'white')}{''.join(elements)}</svg>"
    )


def box(x: float, y: float, width: float, height: float, fill: str, stroke: str = "none") -> str:
    return (
        f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" fill="{fill}" '
        f'stroke="{stroke}"/>'
    )


def dot(x: float, y: float, radius: float, fill: str) -> str:
    return f'<circle cx="{x:g}" cy="{y:g}" r="{radius:g}" fill="{fill}"/>'


def label(x: float, y: float, text: str, size: float = 14, fill: str = INK) -> str:
    return (
        f'<text x="{x:g}" y="{y:g}" font-size="{size:g}" fill="{fill}" text-anchor="middle">'
        f"{escape(text)}</text>"
    )
