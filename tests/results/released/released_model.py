from released_helper import SCALE

import gfsbench


class Half(gfsbench.Block):
    def forward(self, x, hop):
        return SCALE * hop.sum(x)
