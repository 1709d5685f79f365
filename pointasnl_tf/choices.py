"""The values of the settings that have a fixed choice. They lie here so that checking a flag needs no TensorFlow."""

from typing import Literal, get_args

Form = Literal["compiled", "portable"]
Frame = Literal["floor", "center", "unit_ball", "sensor"]
OptimizerName = Literal["adam", "momentum"]
RecipeName = Literal["release", "modern", "quick"]
UnitName = Literal["m", "cm", "mm", "km", "in", "ft", "us-ft", "deg"]
Voting = Literal["mean", "majority", "most_confident"]

FORMS, FRAMES, OPTIMIZERS, UNIT_NAMES, VOTING = map(get_args, (Form, Frame, OptimizerName, UnitName, Voting))
