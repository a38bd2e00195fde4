"""The looks that a prompt asks for, where the same look unasked would be a fault."""

import functools
import re
import unicodedata
from enum import IntEnum

from .syntax import description


class Wish(IntEnum):
    HINTED = 1
    """The prompt leans that way, as "vibrant colours" does. A ruin is still a fault."""
    NAMED = 2


# By the problem that each excuses. A space stands for any separator or none, and accents are gone.
# Names in Spanish, French, German, Italian, Portuguese, Russian and East Asian scripts come last.
_LOOKS = {
    ("burnt", Wish.NAMED): """pop art|warhol|lichtenstein|psychedeli\\w+|trippy|posteri[sz]\\w+
        |(over|hyper|super|ultra) saturat\\w+|deep fried|over expos\\w+|blown out|solari[sz]\\w+
        |(silk )?screen print\\w*|silk screen\\w*|serigra\\w+|risograph\\w*|riso|duo tone
        |fauvis\\w+|thermal (imag\\w+|camera|vision)|thermogra\\w+|heat map|false colou?rs?
        |infrared|op art|black light|day glo|glitch art|cross process\\w*|lomo(graphy)?
        |acid colou?rs?|tie dye|crushed blacks|arte pop|p?sic[oh]+delic\\w+|поп арт\\w*
        |психодел\\w+|波普|迷幻|过曝|ポップアート|サイケ|팝아트""",
    ("burnt", Wish.HINTED): """neon|vivid\\w*|vibrant\\w*|saturated|high (contrast|saturation)
        |(bold|bright|flat|primary|intense) (\\w+ )?colou?rs?|fluorescent|technicolou?r|rainbow
        |comic\\w*|cartoon\\w*|graffiti|(synth|vapor|retro) wave|stained glass|pixel art|vector
        |logo|sticker|poster|silhouette\\w*|stencil|lino cut|wood cut|half tone|cel shad\\w+
        |неон\\w*|霓虹|鲜艳|高饱和|ネオン|네온""",
    ("washed_out", Wish.NAMED): """fog(gy|s)?|mist(y|s)?|haz[ey]|smog(gy)?|faded|washed out
        |low contrast|(sun )?bleached|blizzard|white out|(snow|sand|dust) storm|high key
        |white on white|tone on tone|daguerreotype|tintype|expired film
        |(flat|log) (colou?r )?profile
        |(old|antique|aged|vintage) (\\w+ )?(photo(graph)?|polaroid|postcard)s?|niebla|neblina
        |bruma|descolorid[oa]|brouillard|brume(ux|use)?|delavee?|(morgen|boden)?nebel|neblig\\w*
        |verblasst\\w*|nebbia|foschia|sbiadit[oa]|nevoa|nevoeiro|desbotad[oa]|туман\\w*
        |выцвет\\w+|雾|霧|褪色|色あせ|低对比|老照片|안개|빛바랜""",
    ("washed_out", Wish.HINTED): """pastels?|muted|pale (colou?rs?|tones?|palette)|desaturated
        |vintage|sepia|polaroid|water colou?r|pencil|ink wash|overcast|snow(y|fall)?|smok[ey]
        |steamy?|under water|murky|dreamy|ethereal|faint|soft (colou?rs?|tones?)|minimalis\\w+
        |水墨|水彩|パステル""",
    ("noisy", Wish.NAMED): """grain(y|ed|iness)|grain (texture|effect)|(?<=,\\s)grain(?=,|$)
        |(film|\\d\\d? mm|analog(ue)?|heavy|coarse|fine|photo\\w*|visible|subtle|with) grain
        |noisy (photo\\w*|image|film)|(sensor|digital|film|colou?r|iso|image|analog(ue)?) noise
        |noise texture|(high|3200|6400) iso|iso (1600|3200|6400|\\d{5,6})
        |vhs|cctv|tv static|(security|trail) cam(era)?|night vision
        |found footage|lo fi|(analog(ue)?|\\d\\d? mm|expired|instant) film|film photo\\w*|super 8
        |disposable camera|portra \\d+|cinestill|tri x|ilford|daguerreotype|tintype|half tone
        |(old|antique|aged|vintage|faded) (\\w+ )?(photo(graph)?|polaroid|postcard)s?|risograph\\w*
        |pointillis\\w+|stippl\\w+|dither\\w*|mottled|speckled|impressionis\\w+|impasto|monet|seurat
        |grano de pelicula|granulad[oa]|grain argentique|granuleu\\w+|film korn|kornig\\w*
        |sgranat[oa]|зернист\\w+|颗粒|噪点|胶片|粒子感|フィルム|그레인|필름""",
    ("noisy", Wish.HINTED): """paint(ing|erly)|water colou?r|gouache|acrylic|crayon|charcoal
        |chalk|pastel|pencil|canvas|(paper|rough) texture|textured|grunge|gritty|fresco|mosaic
        |polaroid|kodak|fujifilm|analog(ue)?|vintage|glitter|rain(y|ing)?|snow(ing|fall)
        |blizzard|sand|oleo|acuarela|aquarell\\w*|peinture|(ol)?gemalde|油画|水彩|油絵""",
    ("unfinished", Wish.NAMED): """(blurr(y|ed)|out of focus|(de|un)focus+ed)
        (?! (\\w+ )?(back|fore) (ground|drop)| details?)|motion blur\\w*|gaussian blur
        |soft focus|camera (shake|movement)|frosted glass|pin hole
        |abstract (\\w+ )?(gradient|bokeh|blur)|(mesh|smooth|soft) gradient|colou?r field|rothko
        |desenfocad[oa]|borros[oa]|floue?|unscharf\\w*|sfocat[oa]|размыт\\w+|失焦|动态模糊
        |ピンぼけ""",
    ("unfinished", Wish.HINTED): """long exposure|bokeh|gradient|fog(gy)?|mist(y)?|haz[ey]
        |dreamy|ethereal|雾|霧""",
    ("collapsed", Wish.NAMED): """abstract (art|painting|gradient|background)|colou?r field
        |rothko|glitch art|green screen|chroma key""",
    ("noise", Wish.NAMED): """(tv|television) (static|snow)|static (noise|screen)|white noise
        |glitch\\w*|(glitter|confetti) (texture|pattern|background)""",
    ("dead", Wish.NAMED): """mood board|contact sheet|colou?r block\\w*|mondrian
        |(black|white|solid|colou?red) (bar|band|panel|rectangle|square)s?|swatch\\w*|redacted
        |(blank|empty) (panel|banner|screen|frame|rectangle|square)s?|copy space|censor bar""",
    ("seams", Wish.NAMED): """(tartan|plaid|gingham|che(ck|qu)ered) (pattern|texture|overlay)
        |patchwork|photo mosaic|(tri|poly)ptych|split screen|video wall|colou?r block\\w*""",
    ("grid", Wish.NAMED): """(grid|mesh) (pattern|texture|overlay|lines)|graph paper|half tone
        |scan lines?|crt|dither\\w*|led (wall|screen|matrix)|cross stitch|screen door""",
    ("flicker", Wish.NAMED): """strob\\w+|lightning|thunder\\w*|flicker\\w*|paparazzi
        |camera flash(es)?|(flash|blink)ing (\\w+ )?lights?|fireworks?|explosions?|gunfire""",
    ("frozen", Wish.NAMED): """freeze frame|nothing moves|slide show""",
    ("cut", Wish.NAMED): """(hard|jump|smash|match|quick|fast|rapid|scene|camera) cuts?
        |cut(s|ting)? (back |away )?(to|between)|cut:|montage|trailer|slide show|story board
        |multi (shot|scene|angle)s?|(shot|scene) (\\d|two)|(next|second|final|new) (shot|scene)
        |(two|three|four|several|multiple|different|series of) (\\w+ )?(shots|scenes)
        |(scene|shot|view|camera) (then )?(change|switche|shift|transition)s|transitions? to
        |before and after|corte a|schnitt (zu|auf)|切换|切到|转场|分镜|カット""",
    ("overlay", Wish.NAMED): """overlay\\w*|logo\\w*|(title|end) card|captions?|subtitles?|credits
        |(text|title|words?|letters) (\\w+ )?(appears?|fades? in|pops? up)|speech bubble|white out
        |fad(es?|ing) (out )?(in)?to white|lights? up|(turn|switch)(s|es|ed|ing)? (\\w+ ){0,2}on
        |explo(sions?|des?)|fireworks?|lens flare|blinding|字幕""",
}
# Scripts with no spaces have no word boundary to look for.
_LETTER = "[a-z0-9\u0430-\u044f]"
_EDGE = f"(?:(?<!{_LETTER})|(?!{_LETTER}))"
_DENIAL = re.compile(
    r"\b(?:no|not|non|never|without|zero|avoid\w*|don['\u2019]t|free of|instead of|rather than"
    r"|remov\w+|reduce|fix|restore|less|sin|sans|ohne|kein\w*|senza|sem|без)\b|不要|没有|去除|无"
)
_CLAUSE_END = re.compile(r"[,.;!?\n\u3002\u3001]|\b(?:but|with|in|and an?)\b")
_DENIED_AFTER = re.compile(r"""[- ]free\b|["']?: *["']?(?:none|no|false|off|0)\b|なし|のない""")
_UNWANTED = re.compile(
    r"""(?:\b(?:negative[\w ]{0,8}|avoid|exclude)["']?:\s*+|--no )(?:\[[^\]]*+|"[^"]*+|.*+)""",
    re.IGNORECASE,
)
REACH = 40
"""How many characters before a look a denial may stand."""


def wished_looks(prompt: str | None) -> dict[str, Wish]:
    """For each problem that it excuses, such as `burnt`: how plainly it asks to look so."""
    text = _plain(description(_UNWANTED.sub(",", prompt or "")))
    wishes: dict[str, Wish] = {}
    for (problem, wish), names in _LOOKS.items():
        if problem not in wishes and not all(map(_is_denied, _pattern(names).finditer(text))):
            wishes[problem] = wish
    return wishes


@functools.cache
def _pattern(names: str) -> re.Pattern[str]:
    choice = re.sub(r"\n *", "", _plain(names)).replace(" ", "[- ]?")
    return re.compile(f"{_EDGE}(?:{choice}){_EDGE}")


def _plain(text: str) -> str:
    """In lower case, with no accents and no underscores."""
    letters = unicodedata.normalize("NFKD", text.lower().replace("_", " "))
    return re.sub("[\u0300-\u036f]", "", letters)


def _is_denied(found: re.Match[str]) -> bool:
    before = found.string[max(found.start() - REACH, 0) : found.start()]
    clause = _CLAUSE_END.split(before)[-1]
    return bool(_DENIAL.search(clause) or _DENIED_AFTER.match(found.string, found.end()))
