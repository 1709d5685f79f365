"""Generated landscapes as an airborne scanner sees them, with ASPRS classes. They need no download."""

from pointasnl_tf.data_prep.landscapes.layout import landscape

__all__ = ["landscape"]
