"""Places: where a program's tensors live."""


class Place:
    """A device, which prints as Paddle's do."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self._name == other._name

    def __hash__(self) -> int:
        return hash(self._name)

    def __repr__(self) -> str:
        return f"Place({self._name})"


class CPUPlace(Place):
    def __init__(self) -> None:
        super().__init__("cpu")


class CUDAPlace(Place):
    def __init__(self, id: int) -> None:
        if id < 0:
            raise ValueError(f"a device's number is 0 or more, not {id}")
        super().__init__(f"gpu:{id}")


PlaceLike = Place | str | None


def is_compiled_with_cuda() -> bool:
    """Whether a GPU can really be used."""
    return False


def check_place(place: PlaceLike) -> Place:
    """The place that is meant. One that cannot be used is an error, never a run on another."""
    if not isinstance(place, PlaceLike):
        raise TypeError(f"a place is a CPUPlace, a CUDAPlace or a name, not {type(place).__name__}")
    name = place._name if isinstance(place, Place) else "cpu" if place is None else place.lower()
    if name != "cpu":
        raise ValueError(f"cannot use {place}: this build of tenq runs only on the CPU")
    return CPUPlace()


def get_device() -> str:
    return "cpu"


def set_device(device: PlaceLike) -> Place:
    return check_place(device)
