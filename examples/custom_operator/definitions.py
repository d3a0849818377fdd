"""What aclnnClippedScale computes. Its shapes and dtypes are on its page, so they need no repeating."""

import numpy as np

from aclprobe.operators import op

op("aclnnClippedScale", "x scale limit:float >out", lambda x, scale, limit: np.clip(x * scale, -limit, limit))
