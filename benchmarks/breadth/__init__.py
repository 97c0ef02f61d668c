"""Every setting, method, function and command, beside a peer or a stated baseline."""
