"""The devices, which all keep the contract in `contract.py`."""
