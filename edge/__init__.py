"""Chainsaw, gunshot and bird alerts from forest microphones."""

__version__ = "0.1.0"
