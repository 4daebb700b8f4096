"""Arithmetic on time: ranges of seconds, timecodes and feature steps."""
