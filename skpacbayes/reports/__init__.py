"""Proved limits on any metric, for any subgroup and any model; and a monitor."""

from skpacbayes.reports._certify import certify, certify_predictions
from skpacbayes.reports.entry import Entry
from skpacbayes.reports.monitor import CertificateMonitor
from skpacbayes.reports.new_rows_check import NewRowsCheck, check_new_rows
from skpacbayes.reports.report import Report

__all__ = [
    "CertificateMonitor",
    "Entry",
    "NewRowsCheck",
    "Report",
    "certify",
    "certify_predictions",
    "check_new_rows",
]
