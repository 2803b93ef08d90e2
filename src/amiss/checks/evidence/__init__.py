"""Measurements that several kinds share."""
