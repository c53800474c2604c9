# Each command uses the active Python if it has what it needs, and otherwise sets up .venv.
PYTHON ?= python3
JOBS ?= 2
export PYTHONPATH := $(CURDIR)
with = $(PYTHON) tools/environment.py $(1)
build = -c "from jupyter_book.cli.main import main; main()" build --all -W -n --keep-going .
# The tests' arrays are small, so a second thread mostly waits. Steps run side by side instead.
checked = OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(call with,test)
on_the_cpu = CUDA_VISIBLE_DEVICES= $(checked) -m pytest -q -m "not site and not gpu"
QUICK = tests/answers tests/pro tests/pu tests/test_*.py

.PHONY: book refresh test quick lint test-types test-package test-gpu test-chapters test-site

book:
	$(call with,book) $(build)

# Execute chapters and store their outputs: all, or those in CHAPTERS="start ranking".
refresh:
	$(call with,book) tools/refresh.py $(CHAPTERS)

# lint goes first and alone, since it may set up .venv. The longest steps start next.
test: lint
	$(MAKE) -j$(JOBS) test-package test-chapters test-site test-gpu test-types

quick: lint
	$(on_the_cpu) $(QUICK)

lint:
	$(checked) -m ruff check .
	$(checked) -m ruff format --check .

test-types:
	$(checked) -m mypy

test-package:
	$(on_the_cpu)

test-gpu:
	$(checked) -m pytest -q -m gpu

test-chapters:
	$(checked) -m pytest -q --nbval --nbval-current-env book/*.ipynb

test-site:
	$(checked) $(build)
	$(checked) -m pytest -q -rs -m site tests/test_site.py tests/widget
