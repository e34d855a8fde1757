from gibbscert.config.values import Count, Section


class Keys(Section):
    draw_number: Count = 1
