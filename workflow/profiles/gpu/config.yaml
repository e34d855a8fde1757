# snakemake --profile workflow/profiles/gpu
# As many sampling jobs at a time as there are cards, each on its own.
# It imports nothing of gibbscert, so a copy of it works with later releases.
__use_yte__: true
__definitions__:
  - import glob, itertools, os, re
  - |
    def count_cards():
        if "CUDA_VISIBLE_DEVICES" not in os.environ:
            return len(glob.glob("/dev/nvidia[0-9]*"))
        names = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        return len(list(itertools.takewhile(re.compile(r"\s*(\d|GPU-|MIG-)").match, names)))
cores: all
resources:
  - ?f"gpu={max(1, count_cards())}"
