"""The engine: machines, programs and steps. `fsm/api.py` lists its public names."""
