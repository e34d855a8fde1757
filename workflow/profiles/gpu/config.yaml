# snakemake --profile workflow/profiles/gpu
# As many sampling jobs at a time as there are cards, each on its own.
__use_yte__: true
__definitions__:
  - from gibbscert.jobs.cards import visible_cards
cores: all
resources:
  - ?f"gpu={max(1, len(visible_cards()))}"
