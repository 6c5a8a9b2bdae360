"""Parse and format Densmore's dataset names: a class, N, K and a parameter, as in RdE+25-3-2.2."""

import re
from typing import NamedTuple

import numpy as np

from pgpu.errors import ParameterError
from pgpu.models.base import MAX_N
from pgpu.models.families.bag import Bag
from pgpu.models.families.power_list import PowerList
from pgpu.models.families.small_world import SmallWorld
from pgpu.runtime.validation import validate_integer

type Dataset = PowerList | Bag | SmallWorld

CLASSES = {
    "RdE+": "Random-Edges-Complete",
    "RdE-": "Random-Edges-Incomplete",
    "RdN+": "Random-Nodes-Complete",
    "RdN-": "Random-Nodes-Incomplete",
    "TdL+": "TopDown-Linear-Complete",
    "TdL-": "TopDown-Linear-Incomplete",
    "TdS+": "TopDown-Shuffled-Complete",
    "TdS-": "TopDown-Shuffled-Incomplete",
    "Bag": "Barabasi-Albert",
    "SmW+": "SmallWorld-Added",
    "SmW-": "SmallWorld-Detached",
}
_PARAMETERS_PATTERN = re.compile(r"(\d{1,18}|x)-(\d{1,18})-(\d+\.?\d*|\.\d+)", re.ASCII)


class Family(NamedTuple):
    """The datasets that differ only in size. `third_parameter` is γ, N0 or P, by class."""

    class_name: str
    k: int
    third_parameter: float

    def format_name(self, n: int | str = "X") -> str:
        """Return the name of the dataset with `n` nodes, or by default the family's name."""
        return f"{self.class_name}{n}-{self.k}-{self.third_parameter_text}"

    @property
    def third_parameter_text(self) -> str:
        return np.format_float_positional(
            self.third_parameter, trim="-" if self.class_name == "Bag" else "0"
        )

    def make_model(self, n: int) -> Dataset:
        """Return the model of this family with `n` nodes."""
        try:
            if self.class_name == "Bag":
                return Bag(n, self.k, validate_integer("n0", self.third_parameter, 0, MAX_N))
            model_class = SmallWorld if self.class_name.startswith("SmW") else PowerList
            return model_class(n, self.k, self.third_parameter, self.class_name)
        except ParameterError as error:
            raise ParameterError("model", f"{self.format_name(n)} is invalid: {error}") from None


def get_family(model: Dataset) -> Family:
    if isinstance(model, Bag):
        return Family("Bag", model.k, model.n0)
    return Family(model.wiring, model.k, model.gamma if isinstance(model, PowerList) else model.p)


def format_dataset_name(model: Dataset) -> str:
    """Return the name that `parse_model` reads. It omits Bag's `bias`, which is parsed as 1."""
    return get_family(model).format_name(model.n)


def parse_name(name: str) -> tuple[str, Family | None, int | None]:
    """Return the class, family and N in `name`, with None for any that it leaves unspecified.

    The name of a family has X in place of N.
    """
    text = str(name).strip().lower().replace("−", "-").replace("–", "-")
    for class_name in CLASSES:
        if text == class_name.lower():
            return class_name, None, None
        if text.startswith(class_name.lower()) and (
            match := _PARAMETERS_PATTERN.fullmatch(text, len(class_name))
        ):
            n, k, third = match.groups()
            return (
                class_name,
                Family(class_name, int(k), float(third)),
                None if n == "x" else int(n),
            )
    raise ParameterError(
        "model",
        f"{name!r} is not a dataset name such as RdE+25-3-2.2: expected a class "
        f"({', '.join(CLASSES)}), "
        "then N-K-gamma, or N-K-N0 for Bag, or N-K-P for SmW",
    )


def parse_model(name: str) -> Dataset:
    """Return the model for a dataset name, such as `RdE+25-3-2.2` or `Bag1000-2-4`.

    Parameters
    ----------
    name : str
        A class, then N, K and the third parameter: γ, N0 for Bag, or P for SmW.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.parse_model("RdE+25-3-2.2")
    PowerList(n=25, k=3, gamma=2.2, wiring='RdE+')
    """
    _, family, n = parse_name(name)
    if family is None or n is None:
        problem = f"{name!r} is a family or class: give N, K and the third parameter"
        raise ParameterError("model", f"{problem}, as in RdE+25-3-2.2")
    return family.make_model(n)
