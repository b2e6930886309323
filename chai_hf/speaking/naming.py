"""What to call the item in a chat: the noun that its title is about, or nothing where that is in doubt.

A wrong name ("the disc", for a games console) is far worse than "it", so only a known noun in the right place counts.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from chai_hf.reading.text import normalise


def _named(names: str) -> dict[str, str]:
    return {name.lower().replace("_", " "): name.replace("_", " ") for name in names.split()}


_NOUNS = _named(
    """armchair armoire bar_stool bed bed_frame bench bookcase bookshelf buffet bunk_bed cabinet cart chair chandelier
    chest clock coffee_table couch cover crib credenza cushion daybed desk dining_set dining_table dresser end_table
    frame futon headboard hutch lamp loveseat mattress mirror nightstand office_chair ottoman painting planter rack
    recliner rug sectional set shelf shelves side_table sideboard sofa sofa_bed stand stool table TV_stand vanity vase
    wardrobe adapter amp amplifier antenna battery cable camcorder camera case charger computer console controller dock
    drone earbuds game headphones headset holder keyboard kit laptop lens microphone modem monitor mount mouse phone
    player printer projector protector radio receiver remote router scanner smartphone soundbar speaker stereo subwoofer
    system tablet television tripod turntable TV watch bicycle bike bike_rack boat camper canoe car carrier cruiser fork
    frameset helmet kayak minivan moped motorcycle pedal rim saddle scooter seat skateboard SUV tire trailer tricycle
    truck tyre van wheel wheelset blender dishwasher dryer fan freezer fridge grill heater kettle machine maker
    microwave mixer oven refrigerator stove toaster vacuum washer compressor drill generator ladder mower lawnmower saw
    toolbox cello drum guitar piano ukulele violin backpack bag boots coat dress handbag jacket necklace ring shoes
    sneakers suitcase book pram pushchair stroller skis snowboard surfboard tent treadmill trampoline dumbbell ticket"""
)
NAMES = tuple(_NOUNS.values())
"""The nouns that it knows, in the singular."""
_NOUNS |= {f"{noun}s": f"{name}s" for noun, name in _NOUNS.items()}
_GADGETS = _named(
    "AirPods Chromebook Galaxy GoPro iMac iPad iPhone iPod Kindle MacBook PlayStation PS3 PS4 PS5 ThinkPad Xbox"
)
_PRODUCTS = _GADGETS | _named(
    """Acura Audi BMW Buick Cadillac Chevrolet Chevy Chrysler Dodge Ford GMC Honda Hyundai Infiniti Jaguar Jeep Kia
    Lexus Mazda Mercedes Nissan Porsche Prius Subaru Tesla Toyota Volkswagen Volvo VW"""
)
_MODELS = _named(
    "air clean digital disc edge edition factory hero max mini note one plus pro s se series slim tab touch"
    " ultra x xr xs"
).keys()
_HOMES = {"apt": "apartment", "townhome": "townhouse", "home": "house"}
_HOMES |= _named("apartment bungalow condo cottage duplex house loft studio townhouse")
_IS_HOME = re.compile(r"\b(?:apartment|condo|townhouse|for rent|to let)\b(?! size)|\b\d ?(?:br|bd|bedrooms?)\b", re.I)
_OF_CATEGORY = {"bike": "bike", "car": "car"}
_BREAK = re.compile(r"[,;:(!|*~]|\.\.+|\. | [-–—/]+|[-–—]+ ")
_ADDITION = re.compile(r" (?:with|w/|w|on|for|and|&|\+|in|from|by|plus|of(?! \d))(?: |(?<=/))", re.I)
_TRAILING = re.compile(
    r"\S*\d\S*|black|white|gr[ae]y|red|blue|green|brown|silver|gold|pink|small|medium|large|xl|size|cm|inch|gb|new|like"
    r"|used|brand|excellent|great|good|mint|condition|obo|only|unlocked|model|sale|cheap"
)


@dataclass(frozen=True)
class Item:
    """`name` follows "the", and is empty where none is known. A `home` is rented, and so is never picked up."""

    name: str = ""
    plural: bool = False
    home: bool = False

    def words(self) -> dict[str, str]:
        """What stands for `{item}`, `{it}` and `{its}` ("it's") in a phrase."""
        it, its = ("them", "they're") if self.plural else ("it", "it's")
        return {"item": f"the {self.name}" if self.name else it, "it": it, "its": its}


@lru_cache(maxsize=1024)
def item_of(title: str, category: str = "") -> Item:
    """The item that a title names. What comes with it, or what it is for, is not the item."""
    title, category = normalise(title[:200]), category.lower()
    if category == "housing" or (not category and _IS_HOME.search(title)):
        kinds = (_HOMES.get(word) for word in re.findall(r"[a-z]+", title.lower().replace("open house", "")))
        return Item(next(filter(None, kinds), "place"), home=True)
    for part in _BREAK.split(title.replace(" / ", "/"))[:2]:
        words = re.findall(r"[\w']+", _ADDITION.split(f"{part} ")[0].lower())
        product = next((_PRODUCTS[word] for word in words if word in _PRODUCTS), "")
        while words and words[-1] not in _PRODUCTS and _TRAILING.fullmatch(words[-1]):
            words.pop()
        for ending in (" ".join(words[-2:]), "".join(words[-1:])):
            if ending in _NOUNS and not _is_one_of_several(ending, part):
                if _is_paired(ending, part):
                    return Item("set")
                return Item(_NOUNS[ending], ending.endswith("s") and not ending.endswith(("ss", "lens")))
        if product and _is_the_product(product, words, category):
            return Item(product, product == "AirPods")
        if words:
            break
    return Item(_OF_CATEGORY.get(category, ""))


def _is_one_of_several(noun: str, part: str) -> bool:
    """As in "couch/love seat", where the last noun is only another name, or a piece."""
    return "/" in part.replace("w/", "") and not part.lower().partition("/")[0].strip().endswith(noun)


def _is_paired(noun: str, part: str) -> bool:
    """As in "washer and dryer", where the price is for both."""
    rest = re.search(rf"\b{noun} (?:and|&|\+) (.*)", part.lower().replace("love seat", "loveseat"))
    return bool(rest and _NOUNS.keys() & rest[1].split())


def _is_the_product(product: str, words: list[str], category: str) -> bool:
    """A product's name also opens the titles of its parts and accessories, which go on with other words."""
    rest = [word for word in words[words.index(product.lower()) + 1 :] if not _TRAILING.fullmatch(word)]
    if product.lower() in _GADGETS:
        return set(rest) <= _MODELS
    return category == "car" or (bool(re.fullmatch(r"(?:19|20)\d\d", words[0])) and len(rest) <= 2)
