"""The looks that a prompt asks for, where the same look unasked would be a fault.

A look must be asked of the picture, and not of a thing in it: "a faded photograph" asks for one and
"faded jeans" do not. Grammar decides that, with no model, because the screen must run without one.
"""

import functools
import re
import unicodedata
from typing import NamedTuple

from .syntax import description


class Look(NamedTuple):
    """The words for one look. A space stands for any separator or none, and accents are gone."""

    faults: str
    """The faults that it excuses."""
    terms: str
    """These can only mean the look, so they count wherever they stand."""
    nouns: str = "(?!)"
    """These count unless they modify another thing, as in "a fog machine"."""
    properties: str = "(?!)"
    """Things have these too, so they count only as a tag, or where they describe the picture."""


VIVID = "vivid"
"""It is no fault's name. The prompt asks for strong colour, which excuses only a slight burn."""

# "#" stands for a word for the picture or its style. Other languages come last in each list.
_LOOKS = (
    Look(
        "burnt posterised cast channels false_colours exposure oversharpened",
        """pop art|warhol|lichtenstein|psychedeli\\w+|posteri[sz]\\w+|solari[sz]\\w+|fauvis\\w+
        |(over|hyper|super|ultra) saturat\\w+|over expos\\w+|deep fried #|(neon|acid) colou?rs?
        |serigra\\w+|risograph\\w*|duo tone|thermogra\\w+|thermal (imag\\w+|vision)|false colou?rs?
        |op art|glitch art|cross process\\w*|lomography|crushed blacks|(synth|vapor|retro) wave
        |arte pop|p?sic[oh]+delic\\w+|поп арт\\w*|психодел\\w+
        |波普|迷幻|过曝|ポップアート|サイケ|팝아트""",
        "(silk )?screen print|silk screen|riso|lomo|infrared|heat map|thermal camera|black light",
        "trippy|blown out|day glo|tie dyed?|(silk )?screen printed",
    ),
    Look("burnt posterised", "^(an? )?stained glass|stained glass #"),
    Look(
        VIVID,
        """(bold|bright|flat|primary|intense|rich) (\\w+ )?colou?rs?|high (contrast|saturation)
        |technicolou?r|(comic|cartoon|graffiti) (book )?#|鲜艳|高饱和""",
        "neon|graffiti|stained glass",
        "vivid|vibrant|saturated|colou?rful",
    ),
    Look(
        "cast channels",
        """(red|green|blue|purple|violet|magenta|pink|cyan|teal|yellow|orange|colou?red|uv)
         (neon )?(light(ing)?|lit|tint(ed)?|toned|wash|filter|skin(ned)?|faced?)
        |monochromatic|(red|green|blue|purple|pink) monochrome|cyanotype|night vision|under water
        |colou?r cast|anaglyph|单色调""",
    ),
    Look(
        "inverted false_colours channels cast",
        """(photo\\w*|film|colou?r) negative(?! space)|(negative|inverted|invert the) #
        |colou?rs? inver\\w+|x ray|radiograph|(depth|normal) map|负片|反色""",
    ),
    Look(
        "washed_out exposure",
        """foggy|misty|hazy|smoggy|low contrast|(snow|sand|dust) storm|high key|white on white
        |tone on tone|daguerreotype|tintype|expired film|(flat|log) (colou?r )?profile
        |(old|antique|aged|vintage) (\\w+ )?(photo(graph)?|polaroid|postcard)s?|niebla|neblina|bruma
        |brouillard|brume(ux|use)?|(morgen|boden)?nebel|neblig\\w*|nebbia|foschia|nevoa|nevoeiro
        |туман\\w*|雾(?![面化])|霧|低对比|老照片|안개""",
        "fogs?|mists?|haze|smog|blizzard|white out",
        """faded|washed out|(sun )?bleached|descolorid[oa]|delavee?|verblasst\\w*|sbiadit[oa]
        |desbotad[oa]|выцвет\\w+|褪色的?|色あせた?|빛바랜""",
    ),
    Look(
        "exposure",
        "under expos\\w+|low key|pitch (black|dark)|(near|total|almost) (total )?darkness|欠曝",
        properties="dark",
    ),
    Look(
        "noisy",
        """graininess|(grain|noise) (texture|effect)|(?<=,\\s)grain(?=,|$)
        |(film|\\d\\d? mm|analog(ue)?|heavy|photo\\w*|visible|subtle|with) grain
        |(sensor|digital|film|colou?r|iso|image|analog(ue)?) noise|(high|3200|6400) iso
        |iso (1600|3200|6400|\\d{5,6})|tv static|night vision|found footage|film photo\\w*|super 8
        |(analog(ue)?|\\d\\d? mm|expired|instant) film|portra \\d+|cinestill|tri x|ilford|half tone
        |(old|antique|aged|vintage|faded) (\\w+ )?(photo(graph)?|polaroid|postcard)s?|risograph\\w*
        |(shot|taken) (on|with) an? disposable|daguerreotype|tintype|pointillis\\w+|impressionis\\w+
        |(cctv|(security|trail|disposable) cam(era)?) #|impasto|monet|seurat|grano de pelicula
        |grain argentique|film korn|颗粒感|噪点|胶片|粒子感|フィルム|그레인|필름""",
        "vhs|lo fi|stippling|dithering",
        """grainy|noisy|mottled|speckled|stippled|dithered|cctv|granulad[oa]|granuleu\\w+|kornig\\w*
        |sgranat[oa]|зернист\\w+""",
    ),
    Look(
        "blur ghosting",
        """^(an? )?(blurr(y|ed)|out of focus)|(motion|gaussian) blur\\w*|soft focus|rothko
        |camera (shake|movement)|(through|behind) (an? )?frosted glass(?! [a-z]+ (of|on))
        |abstract (\\w+ )?(gradient|bokeh|blur)|colou?r field|失焦|动态模糊|ピンぼけ""",
        "pin hole|(mesh|smooth|soft) gradient",
        """blurr(y|ed)|out of focus|(de|un)focus+ed|desenfocad[oa]|borros[oa]|floue?|unscharf\\w*
        |sfocat[oa]|размыт\\w+""",
    ),
    Look(
        "blocky posterised",
        "pixel (art|#)|(8|16) bit|jpe?g artifacts|像素[风画艺]|ドット絵|픽셀",
        "sprites?|dithering",
        "pixel+ated|dithered",
    ),
    Look("ghosting", "(double|multiple|long) exposure|chromatic aberration|anaglyph|双重曝光"),
    Look(
        "noise stripes scrambled ghosting blocky dragged",
        """(tv|television) (static|snow)|static (noise|screen)|data mosh\\w*|pixel sort\\w+|故障艺术
        |(glitter|confetti) (texture|pattern|background)""",
        "glitch(es)?|white noise",
        "glitch(y|ed)",
    ),
    Look(
        "collapsed false_colours warped dragged",
        "abstract (art|painting|gradient|background)|colou?r field|rothko|glitch art",
    ),
    Look("collapsed", "green screen|chroma key"),
    Look(
        "warped",
        "fish eye|funhouse|liquify",
        properties="warped|distorted|swirl(ed|ing)|melt(ed|ing)|wavy",
    ),
    Look(
        "dead",
        """mood board|contact sheet|mondrian|copy space|censor bar
        |(black|white|solid|colou?red) (bar|band|panel|rectangle|square)s?(?! [a-z]+ (of|on))
        |(blank|empty) (panel|banner|screen|frame|rectangle|square)s?""",
        "colou?r block(s|ing)?|swatch(es)?",
        "redacted",
    ),
    Look(
        "seams scrambled",
        """(tartan|plaid|gingham|che(ck|qu)ered) (pattern|texture|overlay)|^(an? )?patchwork
        |photo mosaic|(tri|poly)ptych|split screen|video wall|cubis[mt]""",
        "patchwork|colou?r block(s|ing)?",
    ),
    Look(
        "seams",  # Several pictures side by side.
        """collage|grid of|\\d x \\d (grid|layout)|(contact|character|sprite|sticker|model) sheet
        |(story|mood) board|comic (strip|page)|(\\d+|two|three|four|six|nine|multi) panels?
        |拼贴|宫格|分镜""",
    ),
    Look(
        "grid stripes",
        """(grid|mesh|stripe[ds]?) (pattern|texture|overlay|lines)|graph paper|half tone|scan lines?
        |led (wall|screen|matrix)|cross stitch""",
        "crt|vhs|dithering|screen door",
        "dithered|interlaced",
    ),
    Look(
        "scrambled", "tileable|(seamless|tiles?|tiled) (\\w+ )?(texture|pattern)|che(ss|cker) board"
    ),
    Look("watermark", "(an?|with) (\\w+ )?watermarks?|watermarked|带有?水印"),
    Look(
        "flicker",
        """strob\\w+|thunder(storm)?s?|flicker\\w*|paparazzi|camera flash(es)?|gunfire
        |(flash|blink)ing (\\w+ )?lights?|fireworks?|explosions?|lightning (storm|strik\\w+)""",
        "lightning",
    ),
    Look("frozen", "freeze frame|nothing moves|slide show"),
    Look(
        "cut",
        """(hard|jump|smash|match|quick|fast|rapid|scene|camera) cuts?
        |cut(s|ting)? (back |away )?(to|between)|cut:|montage|slide show|story board
        |multi (shot|scene|angle)s?|(shot|scene) (\\d|two)|(next|second|final|new) (shot|scene)
        |(two|three|four|several|multiple|different|series of) (\\w+ )?(shots|scenes)
        |(scene|shot|view|camera) (then )?(change|switche|shift|transition)s|transitions? to
        |before and after|corte a|schnitt (zu|auf)|切换|切到|转场|分镜|カット""",
        "trailer",
    ),
    Look(
        "overlay",
        """overlay\\w*|logo\\w*|(title|end) card|captions?|subtitles?|credits
        |(text|title|words?|letters) (\\w+ )?(appears?|fades? in|pops? up)|speech bubble|white out
        |fad(es?|ing) (out )?(in)?to white|lights? up|(turn|switch)(s|es|ed|ing)? (\\w+ ){0,2}on
        |explo(sions?|des?)|fireworks?|lens flare|blinding|字幕""",
    ),
)
_PICTURE = """(photo\\w*|picture|image\\w*|shot|snapshot|polaroid|postcard|poster|print|painting
    |illustration|drawing|art(work)?|portrait|selfie|render|footage|video|film|scene|still|style
    |look|effect|filter|aesthetic|colou?rs?|tones?|palette|lighting|foto\\w*|imagen|bild|фото\\w*
    |meme|照片|写真|사진)"""
# What may stand between a property and the picture, as in "a faded, grainy 1970s colour photo".
_BETWEEN = """(,?\\s(\\w+(y|ed|al|ic)|\\d\\w*|old|vintage|retro|analog(ue)?|pastel|soft|warm|cool
    |black|white|and|out)){0,4}?,? """
_DEGREE = "((\\w{1,12}ly|very|a bit|\\w{1,12}\\sand)\\s){0,3}"
_PHRASE_END = """(?=\\s*($|[^\\w\\s-]|(\\w+(ing|ed)|\\w+s (the|an?|over|from|in|on|through|across)
    |an?|the|and|or|is|are|that|of|in|on|at|by|to|for|with|over|under|above|around|across|from
    |behind|between|through|everywhere|de|di|von)\\b))"""
# Scripts with no spaces have no word boundary to look for.
_LETTER = "[a-z0-9\u0430-\u044f]"
_EDGE = f"(?:(?<!{_LETTER})|(?!{_LETTER}))"
_DENIAL = re.compile(
    r"\b(?:no|not|non|never|without|zero|avoid\w*|don['\u2019]t|free of|instead of|rather than"
    r"|remov\w+|reduce|fix|restore|less|sin|sans|ohne|kein\w*|senza|sem|без)\b|不要|没有|去除|无"
)
_WORN = re.compile(r"\b(?:wear(?:s|ing)|hold(?:s|ing)|carr(?:ies|ying))(?: [\w-]+){0,2} $")
_CLAUSE_END = re.compile(r"[,.;!?\n\u3002\u3001]|\b(?:but|with|in|and an?)\b")
_DENIED_AFTER = re.compile(
    r"""[- ]free\b|["']?: *["']?(?:none|no|false|off|0)\b|なし|のない"""
    r"|(?<!screen)(?<!gradient)(?: \w+| (?:in|of) the)? (?:back|fore) ?(?:ground|drop)\b"
)
_UNWANTED = re.compile(
    r"""(?:\b(?:negative[\w ]{0,8}|avoid|exclude)["']?:\s*+|--no )(?:\[[^\]]*+|"[^"]*+|.*+)""",
    re.IGNORECASE,
)
REACH = 40
"""How many characters before a look a denial may stand."""


@functools.lru_cache(64)
def wished_looks(prompt: str | None) -> frozenset[str]:
    """The names of the faults that a prompt asks to see.

    Example:
        "washed_out" in wished_looks("a faded photograph of a farm")
    """
    text = _plain(description(_UNWANTED.sub(",", prompt or ""))).strip()
    wished = (look for look in _LOOKS if any(map(_is_asked, _pattern(look).finditer(text))))
    return frozenset(fault for look in wished for fault in look.faults.split())


@functools.cache
def _pattern(look: Look) -> re.Pattern[str]:
    before_picture = f"({look.nouns}|{look.properties})(?={_BETWEEN}#{_EDGE})"
    after_picture = f"# ((is|looks|appears|should be|that is) )?{_DEGREE}({look.properties})"
    tag = f"(^|(?<=[^\\w\\s-]))\\s?{_DEGREE}({look.properties})(?=\\s*($|[^\\w\\s-]|and\\b))"
    forms = look.terms, before_picture, f"({after_picture}|{look.nouns}){_PHRASE_END}", tag
    choice = re.sub(r"\n {4}( {4})?", "", _plain("|".join(forms).replace("#", _PICTURE)))
    return re.compile(f"{_EDGE}(?:{choice.replace(' ', '[- ]?')}){_EDGE}")


def _plain(text: str) -> str:
    """In lower case, with no accents and no underscores."""
    letters = unicodedata.normalize("NFKD", text.lower().replace("_", " "))
    return re.sub("[\u0300-\u036f]", "", letters)


def _is_asked(found: re.Match[str]) -> bool:
    """It is not denied, nor said of the background or of something worn or held."""
    before = found.string[max(found.start() - REACH, 0) : found.start()]
    denied = _DENIAL.search(_CLAUSE_END.split(before)[-1]) or _WORN.search(before)
    return not (denied or _DENIED_AFTER.match(found.string, found.end()))
