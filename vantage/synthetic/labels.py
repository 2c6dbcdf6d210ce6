"""What the town's pixels and objects are called."""

from enum import IntEnum

OBJECT_CLASSES = ("person", "car", "van", "truck", "bus")


class Label(IntEnum):
    """A pixel's class. Roofs are BUILDING and markings ROAD. Bins, benches and containers are VOID, as in CamVid."""

    SKY = 0
    BUILDING = 1
    ROAD = 2
    PAVEMENT = 3
    TERRAIN = 4
    TREE = 5
    POLE = 6
    FENCE = 7
    VEHICLE = 8
    PERSON = 9
    VOID = 255


PIXEL_CLASSES = tuple(label.name.lower() for label in Label if label != Label.VOID)
