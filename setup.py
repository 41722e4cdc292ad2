"""Finds the packages, since one that a list forgot would be left out of the wheel silently.

The four top-level folders install inside `handrail`, so that they cannot shadow a host's own
`handlers` or PyPI's `diagrams`. The symlinks in handrail/ show the same layout to the linters.
"""

from setuptools import find_packages, setup

FOLDERS = ("diagrams", "fsm", "handlers", "persistence")
found = find_packages(include=[f"{name}*" for name in ("handrail", *FOLDERS)])
packages = {each if each.startswith("handrail") else f"handrail.{each}" for each in found}
setup(
    packages=sorted(
        {each if each.startswith("handrail") else f"handrail.{each}" for each in found}
    ),
    package_dir={"handrail": "handrail", **{f"handrail.{name}": name for name in FOLDERS}},
)
