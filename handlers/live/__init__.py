"""The coach in a running engine: what it reads before a step, and writes after one."""
