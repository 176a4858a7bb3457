"""The estimators: each validates, delegates and names the results."""
