from enum import IntEnum


class Level(IntEnum):
    NORMAL = 0
    WATCH = 1
    WARNING = 2
    DANGER = 3
