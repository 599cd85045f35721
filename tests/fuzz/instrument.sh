#!/bin/sh
# A wrapper of rustc that adds coverage counters to weft's compiler and engine.
#
# RUSTFLAGS would add them to every dependency, and the fuzzer would then spend its time exploring syn and toml. A
# profile would also apply to the copy of the compiler that the macros run. Cargo passes no `--target` for that copy.
case " $* " in *" --target "*) ;; *) exec "$@" ;; esac

optimise="-Copt-level=1 -Cdebug-assertions=on -Coverflow-checks=on -Ccodegen-units=4 -Clto=off"
coverage="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table"
case "${CARGO_CRATE_NAME-}" in
    weft | weft_kernels) exec "$@" $optimise $coverage ;;
    weft_fuzz | annotate_snippets | memchr | proc_macro2 | quick_xml | strsim | syn | toml | toml_parser | winnow)
        exec "$@" $optimise ;;
    *) exec "$@" ;;
esac
