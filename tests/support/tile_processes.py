"""A prediction with a toy model in a process of its own: the arguments are the input and the output."""

import sys

import pointasnl_tf as pa
from support.toy_scenes import street_segmenter

if __name__ == "__main__":
    pa.tasks.predict_files(street_segmenter(), *sys.argv[1:])
