"""Renderers for any declared machine."""
