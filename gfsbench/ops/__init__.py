"""Differentiable operations for models. Only this package knows devices and back ends."""
