from gibbscert.config.values import Count, Section


class OneDrawKeys(Section):
    draw_number: Count = 1


KEYS = OneDrawKeys
