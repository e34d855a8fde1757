from gibbscert.config.values import Count, Section, setting


class OneDrawKeys(Section):
    draw_number: Count = setting(1, "Which of the prior's draws is certified.")


KEYS = OneDrawKeys
