"""The values of the settings that have a fixed choice. They lie here so that checking a flag needs no TensorFlow."""

from typing import Literal, get_args

Augmentation = Literal["original", "modern", "survey"]
Form = Literal["compiled", "portable"]
Frame = Literal["floor", "center", "unit_ball", "sensor"]
OptimizerName = Literal["adam", "momentum", "muon"]
Precision = Literal["float32", "bfloat16"]
ReadyMade = Literal["airborne"]
RecipeName = Literal["release", "modern", "quick", "adapt"]
UnitName = Literal["m", "cm", "mm", "km", "in", "ft", "us-ft", "deg"]
UpAxis = Literal["x", "y", "z", "-x", "-y", "-z"]
Voting = Literal["mean", "majority", "most_confident"]

FORMS, FRAMES, OPTIMIZERS, UNIT_NAMES, VOTING = map(get_args, (Form, Frame, OptimizerName, UnitName, Voting))
AUGMENTATIONS, PRECISIONS, READY_MADE, UP_AXES = map(get_args, (Augmentation, Precision, ReadyMade, UpAxis))
