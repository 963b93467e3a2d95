"""The `roller` command, run as a user runs it. Arguments: the command, and the stand-in HIP library's folder."""
import json
import math
import os
import pathlib
import shlex
import subprocess
import sys
import tempfile
import unittest

import numpy as np

ROLLER, STAND_IN = sys.argv[1:3]


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def roller(self, line, status=0, **variables):
        environment = {name: value for name, value in os.environ.items() if name != "ROLLER_DEVICE"}
        result = subprocess.run([ROLLER, *shlex.split(line)], cwd=self.folder, env=environment | variables,
                                capture_output=True, text=True)
        self.assertEqual(result.returncode, status, f"roller {line}\n{result.stdout}{result.stderr}")
        return result

    def report(self, line, status=0, **variables):
        return json.loads(self.roller(line + " --json", status, **variables).stdout)

    def refused(self, line, *words, status=2, **variables):
        result = self.roller(line, status, **variables)
        for word in words:
            self.assertIn(word, result.stderr)

    def tool(self, line):
        return subprocess.run(shlex.split(line), cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def saved(self, *names):
        return [np.load(self.folder / "out" / f"{name}.npy") for name in names]

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())


class Model(Case):
    def test_a_large_add_is_bound_by_memory(self):
        report = self.report("compile add --n 2^28 --target gfx942 --stalls 2 -o add.hsaco")
        self.assertAlmostEqual(report["modelled_us"] / (12 * 2**28 / 3.87e6), 1, delta=0.02)
        self.assertIn("us modelled", report["modelled"][0])
        self.assertIn("memory", report["modelled"][-2])


class Run(Case):
    def test_add_and_cast_match_numpy(self):
        report = self.report("run add --n 1001 --save out")
        self.assertEqual((report["passed"], report["elements"], report["wrong"]), (True, 1001, 0))
        self.assertGreater(report["compile_ms"], 0)
        self.assertGreater(report["modelled_us"], report["roofline_us"])
        x, x2, y = self.saved("x", "x2", "y")
        np.testing.assert_array_equal(y, x.astype(np.float32) + x2.astype(np.float32))
        self.assertGreater(len(np.unique(y)), 990)

        self.roller("run add --n 77 --type f16 --out-type f32 --save out")
        x, x2, y = self.saved("x", "x2", "y")
        np.testing.assert_array_equal(y, x + x2)

        self.roller("run cast --n 2^10 --save out")
        x, y = self.saved("x", "y")
        np.testing.assert_array_equal(y, x.astype(np.float16))

    def test_gemm_is_saved_in_logical_order_for_every_layout_and_target(self):
        for layout, target in zip(("NN", "NT", "TN", "TT"), ("gfx90a", "gfx942", "gfx950", "gfx942")):
            with self.subTest(layout):
                self.roller(f"run gemm --target {target} --m 37 --n 21 --k 45 --layout {layout} --lda 50 --ldb 47 "
                            "--ldc 39 --alpha 0.5 --beta -2 --out-type f32 --save out")
                a, b, c, d = self.saved(*"abcd")
                self.assertEqual((a.shape, b.shape, c.shape), ((37, 45), (45, 21), (37, 21)))
                np.testing.assert_allclose(d, 0.5 * a @ b - 2 * c, rtol=1e-6, atol=1e-4)

    def test_batch_and_epilogue(self):
        self.roller("run gemm --m 20 --n 9 --k 33 --batch 3 --epilogue bias,gelu --out-type f32 --save out")
        a, b, bias, d = self.saved("a", "b", "bias", "d")
        self.assertEqual(d.shape, (3, 20, 9))
        x = a @ b + bias
        np.testing.assert_allclose(d, x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2, rtol=1e-5, atol=1e-4)

    def test_narrow_and_mx_types_are_saved_as_their_values(self):
        for line in ("--target gfx950 --type mxfp4 --scales shuffled --batch 2", "--target gfx942 --type MXFP8",
                     "--target gfx950 --type-a mxfp6 --type-b mxbf8", "--target gfx950 --type-a bf16 --type-b mxfp4",
                     "--target gfx950 --type mxfp4 --scale-type e4m3 --block 16 --layout NT",
                     "--target gfx90a --type-a mxbf6 --type-b mxfp4 --scale-type e5m3",
                     "--target gfx942 --type-a e4m3fnuz --type-b e5m2fnuz", "--target gfx950 --type-a e5m2 --type-b e4m3"):
            with self.subTest(line):
                self.roller(f"run gemm --m 37 --n 21 --k 160 --out-type f32 --save out {line}")
                a, b, d = self.saved(*"abd")
                np.testing.assert_allclose(d, a @ b, rtol=1e-5, atol=1e-4)
        self.assertGreater(len(np.unique(self.saved("b_scales")[0])), 2)

    def test_each_plan_option_reaches_the_kernel(self):
        job = "gemm --target gfx942 --m 70 --n 40 --k 300 --tile 64x32x32 "
        for options, word in (("--split SplitK:3", "_partial"), ("--split streamk", "_final"),
                              ("--instruction 32x32x8", "32x32x8"), ("--instruction valu", "v_fma"),
                              ("--type f32 --xf32", "xf32"), ("--path-a direct-to-lds --k 320", " lds"),
                              ("--path-a lds,tile-major,padding --path-b registers --pipeline 1", "v_perm")):
            with self.subTest(options):
                self.roller(f"run {job} {options}")
                self.roller(f"compile {job} {options} -o k.s")
                self.assertIn(word, (self.folder / "k.s").read_text())

    def test_empty_sizes(self):
        for line in ("add --n 0", "gemm --m 0 --n 5 --k 3", "gemm --m 4 --n 5 --k 3 --batch 0"):
            self.assertEqual(self.report("run " + line)["elements"], 0)
        self.roller("run gemm --m 129 --n 65 --k 0 --beta 0.5 --out-type f32 --save out")
        c, d = self.saved("c", "d")
        np.testing.assert_array_equal(d, 0.5 * c)

    def test_the_seed_alone_decides_the_data(self):
        def data(seed):
            self.roller(f"run add --n 50 --seed {seed} --save out")
            return self.saved("x")[0].tolist()
        self.assertEqual(data("0x10"), data(16))
        self.assertNotEqual(data(16), data(17))


class Layers(Case):
    def test_rows_match_numpy(self):
        self.roller("run softmax --m 5 --n 301 --out-type f32 --save out")
        x, y = self.saved("x", "y")
        np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)

        self.roller("run rmsnorm --m 5 --n 301 --type f32 --save out")
        x, y = self.saved("x", "y")
        np.testing.assert_allclose(y, x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5), rtol=1e-5)

        self.roller("run layernorm --m 5 --n 301 --type f32 --affine --epsilon 9 --save out")
        x, weight, bias, y = self.saved("x", "weight", "bias", "y")
        centred = x - x.mean(1, keepdims=True)
        np.testing.assert_allclose(y, centred / np.sqrt(x.var(1, keepdims=True) + 9) * weight + bias, atol=1e-5)

    def test_quantised_values_are_saved_with_their_scales_applied(self):
        self.roller("run quantize --m 5 --n 96 --type MXFP8 --scale-rule round-up --save out")
        x, y, scales = self.saved("x", "y", "y_scales")
        self.assertEqual(scales.shape, (5, 3))
        np.testing.assert_allclose(y, x, rtol=2**-4)

        self.roller("run add-rmsnorm-quantize --m 5 --n 96 --type f32 --save out")
        x, residual, weight, total, y = self.saved("x", "residual", "weight", "sum", "y")
        np.testing.assert_allclose(total, x + residual, rtol=1e-7)
        np.testing.assert_allclose(y, total / np.sqrt((total**2).mean(1, keepdims=True)) * weight, rtol=2**-4, atol=1e-4)

    def test_conv_is_saved_in_logical_order_for_every_layout(self):
        for layout in ("NCHW", "cnhw", "NHWC", "CHWN"):
            with self.subTest(layout):
                self.roller("run conv --batch 2 --c 6 --h 9 --w 8 --k 4 --r 3 --s 2 --stride 2 --pad 1 --dilation 1x2 "
                            f"--groups 2 --layout {layout} --out-type f32 --save out")
                x, w, y = self.saved(*"xwy")
                padded = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1))).reshape(2, 2, 3, 11, 10)
                patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (3, 4))[..., ::2, ::2, :, ::2]
                expected = np.einsum("ngchwrs,gkcrs->ngkhw", patches, w.reshape(2, 2, 3, 3, 2))
                np.testing.assert_allclose(y, expected.reshape(2, 4, 5, 4), atol=1e-4)

    def test_attention_matches_numpy(self):
        self.roller("run attention --batch 2 --heads 4 --kv-heads 2 --seq 33 --kv-seq 70 --dim 64 --causal --save out")
        q, k, v, o = self.saved(*"qkvo")
        weights = np.tril(np.exp(q @ k.repeat(2, 1).swapaxes(2, 3) / 8), 70 - 33)
        np.testing.assert_allclose(o, weights / weights.sum(3, keepdims=True) @ v.repeat(2, 1), atol=2e-3)

    def test_each_can_be_saved_and_loaded(self):
        for job, sizes in (("softmax", "--m 3 --n 77"), ("quantize", "--m 3 --n 77"), ("conv --c 8 --k 8", "--h 5"),
                           ("attention --dim 64 --causal", "--seq 50")):
            with self.subTest(job):
                self.roller(f"compile {job} --target gfx942 -o k.hsaco")
                self.roller("check k.hsaco")
                self.roller(f"run {job} {sizes} --target gfx942 --load k.hsaco")

    def test_products_can_be_tuned(self):
        for job in ("conv --c 16 --k 32 --h 12 --w 12 --pad 1", "attention --heads 1 --seq 130 --dim 64 --causal"):
            with self.subTest(job):
                self.roller(f"run {job} {self.report(f'tune {job} --trials 3')['best']}")


class Compile(Case):
    def test_each_suffix(self):
        line = "compile gemm --target gfx950 --m 64 --n 64 --k 64 -o "
        report = self.report(line + "k.hsaco")
        self.assertEqual(report["bytes"], (self.folder / "k.hsaco").stat().st_size)
        self.assertIn("gfx950", self.tool("llvm-readelf-22 --notes k.hsaco"))
        self.roller(line + "k.s")
        self.assertIn("v_mfma", self.tool("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx950 k.s"))
        self.roller(line + "k.dot")
        self.tool("nop -p k.dot")
        self.roller(line + "k.html")
        self.assertIn("<svg", (self.folder / "k.html").read_text())
        self.assertEqual(self.files(), ["k.dot", "k.hsaco", "k.html", "k.s"])
        self.refused(line + "other.html", "Graphviz", PATH="")

    def test_a_plan_that_the_general_variant_does_not_fit_is_still_saved(self):
        self.roller("compile gemm --target gfx950 --type mxfp4 --waves 16 --layout NT --beta 1 --epilogue bias,gelu "
                    "--path-a direct-to-lds -o k.hsaco")
        self.assertIn("gemm_general", self.report("check k.hsaco")["kernels"])

    def test_a_file_runs_any_sizes_with_the_nearest_variant(self):
        self.roller("compile gemm --m 512 --n 512 --k 64 --also m=1,n=40 --also 'M=1 n=4000' -o k.hsaco")
        self.assertLessEqual({"gemm", "gemm_2", "gemm_general"}, set(self.report("check k.hsaco")["kernels"]))
        for sizes, name in (("--m 256 --n 256 --k 32", "gemm"), ("--m 1 --n 56 --k 96", "gemm_2"),
                            ("--m 33 --n 7 --k 19 --layout NT", "gemm_general")):
            self.assertEqual(self.report(f"run gemm {sizes} --load k.hsaco")["plan"].split(":")[0], name)
        self.refused("run add --load k.hsaco", "other tensors")
        self.refused("run gemm --target gfx950 --load k.hsaco", "saved for gfx942")
        self.refused("compile gemm --also type=f32 -o k.hsaco", "--also", "another Command")
        self.refused("compile gemm --also rows=3 -o k.hsaco", "'rows=3'", "m=1024")
        self.refused("compile gemm --also m=3 -o k.s", ".hsaco")

    def test_spellings_give_the_same_bytes(self):
        self.roller("compile gemm --target gfx942 --type bf16 --tile 256x256x64 --layout TN "
                    "--m 4096 --n 4096 --k 1000 -o plain.hsaco")
        for line in ("compile gemm --target gfx942:sramecc+:xnack- --type BF16 --tile 256X256x64 --layout tn "
                     "--m 2^12 --n 0x1000 --k 1e3",
                     "compile --target=GFX942 GEMM --type-a=bfloat16 --type-b bf16 --tile 256×256×64 "
                     "-m 4_096 -n 04096 -k 1000",
                     "compile gemm --TARGET 'gfx942 ' --Type ' bf16 ' --tile 256x256x64 --layout ' TN' "
                     "--M ' 4096' -N 4096 --K '1000\r'"):
            self.roller(line + " -o other.HSACO")
            self.assertEqual((self.folder / "other.HSACO").read_bytes(), (self.folder / "plain.hsaco").read_bytes())

    def test_sizes_past_any_memory_compile_but_do_not_run(self):
        sizes = "gemm --m 2^20 --n 2^20 --k 4096"
        self.roller(f"compile {sizes} -o k.hsaco")
        self.refused(f"run {sizes}", "GiB of host memory")

    def test_a_failure_leaves_the_old_file(self):
        (self.folder / "k.s").write_text("old")
        (self.folder / "folder.s").mkdir()
        self.refused("compile gemm --tile 1024x1024x64 -o k.s", "1024")
        self.refused("compile add -o folder.s", "cannot write 'folder.s'")
        self.refused("compile add -o missing/k.s", "No such file")
        self.assertEqual((self.folder / "k.s").read_text(), "old")
        self.assertEqual(self.files(), ["folder.s", "k.s"])

    def test_a_link_is_followed_and_an_odd_name_stays_text(self):
        name = 'a "b"\\\n$(c) é.s'
        (self.folder / "k.s").write_text("old")
        (self.folder / name).symlink_to("k.s")
        self.assertEqual(self.report("compile add -o " + shlex.quote(name))["output"], name)
        self.assertIn("s_endpgm", (self.folder / "k.s").read_text())


class Tune(Case):
    def test_the_printed_options_reproduce_the_winner(self):
        for job in ("gemm --target gfx950 --m 17 --n 4096 --k 8192 --epilogue bias,gelu", "add --n 1e7"):
            result = self.roller(f"tune {job} --trials 4 --json")
            report = json.loads(result.stdout)
            self.assertEqual((report["timing"], report["trials"], report["passed"]), ("modelled", 4, True))
            self.assertEqual(result.stderr.count("us modelled"), 4)
            self.assertLessEqual(report["best_us"], report["default_us"])
            again = self.report(f"compile {job} {report['best']} -o k.s")
            # The model samples cache lines by their address, and the tuner's tensors lie elsewhere.
            self.assertAlmostEqual(again["modelled_us"], report["best_us"], delta=0.05 * report["best_us"])

    def test_a_gpu_does_the_timing(self):
        report = self.report("tune gemm --m 32 --n 32 --k 64 --trials 2", LD_LIBRARY_PATH=STAND_IN)
        self.assertIn("measured on Stand-in", report["timing"])


class Check(Case):
    def test_a_kernel_passes_until_its_waits_are_removed(self):
        self.roller("compile add --target gfx942 -o k.hsaco")
        self.assertTrue(self.report("check k.hsaco")["passed"])

        self.roller("compile add --target gfx942 -o k.s")
        lines = (self.folder / "k.s").read_text().splitlines(keepends=True)
        (self.folder / "k.s").write_text("".join(line for line in lines if "vmcnt" not in line))
        self.tool("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj k.s -o k.o")
        self.tool("ld.lld-22 -shared k.o -o k.hsaco")
        self.assertIn("vmcnt", self.roller("check k.hsaco", 1).stdout)
        self.assertTrue(self.report("check k.hsaco", 1)["problems"])

    def test_what_is_no_code_object_is_refused(self):
        (self.folder / "text").write_text("not ELF")
        self.refused("check text", "'text'")
        self.refused("check missing.hsaco", "missing.hsaco", "No such file")
        self.refused("check .", "directory")


class Requests(Case):
    def test_a_refusal_names_the_cause_and_the_choices(self):
        for line, *words in (
                ("", "compile, run, tune, check"),
                ("launch add", "compile, run, tune, check", "'launch'"),
                ("run", "add, cast, gemm"),
                ("run fft --n 4", "add, cast, gemm", "'fft'"),
                ("run add --k 4", "--k", "roller run add --help"),
                ("run add --n -4", "--n", "'-4'"),
                ("run add --n 1.5", "--n", "whole"),
                ("run add --n 99999999999999999999", "--n", "281474976710656"),
                ("run add --type f17", "--type", "f17", "bf16"),
                ("run add --target gfx1103", "gfx1103", "gfx90a, gfx942, gfx950"),
                ("run add --save /dev/null/out", "/dev/null/out"),
                ("run gemm --layout TC", "NN, NT, TN or TT"),
                ("run gemm --k 100 --lda 99", "--lda is 99", "100"),
                ("run gemm --tile 256x256", "256x256x64"),
                ("run gemm --tile 64x64x32x1", "--tile"),
                ("run gemm --alpha nan", "--alpha"),
                ("run gemm --epilogue swish", "swish", "silu"),
                ("compile gemm --m 2^48 --n 2^48 --batch 2 -o k.s", "memory"),
                ("run gemm --type mxfp5", "--type", "mxfp4"),
                ("run gemm --scales shuffled", "--scales", "MX"),
                ("run gemm --type mxfp4 --scales swizzled", "plain or shuffled"),
                ("run gemm --type mxfp4 --block 8", "16 or 32"),
                ("run gemm --split half", "--split", "streamk"),
                ("run gemm --split splitk:100", "100", "64"),
                ("run gemm --path-b cache", "--path-b", "direct-to-lds"),
                ("run gemm --pipeline 4", "1, 2 or 3"),
                ("run quantize --out-type f16", "--out-type", "mxfp4"),
                ("run quantize --round up", "nearest or stochastic"),
                ("run rmsnorm --epsilon -1", "epsilon -1"),
                ("run add-rmsnorm-quantize --out-type f32", "8 bits or fewer"),
                ("run conv --groups 3", "--groups is 3", "--c 64"),
                ("run conv --stride 0", "step 0"),
                ("run conv --pad 1x2x3", "--pad", "2x1"),
                ("run conv --layout HWCN", "--layout", "NCHW, CNHW, NHWC and CHWN"),
                ("run attention --heads 6 --kv-heads 4", "--kv-heads is 4"),
                ("run attention --type i8", "f16, bf16 and f32"),
                ("tune gemm --trials 0", "at least 1 trial"),
                ("compile add", "-o"),
                ("compile add -o k.bin", ".hsaco, .s, .ptx, .dot"),
                ("compile add --target sm_90 -o k.hsaco", "sm_90 has no .hsaco file; write .ptx"),
                ("compile add --target gfx942 -o k.ptx", "gfx942 has no .ptx file"),
                ("check", "file")):
            with self.subTest(line):
                self.refused(line, *words)
                self.assertIn(words[0], self.report(line, 2)["error"])
        self.assertEqual(self.files(), [])

    def test_help_and_version(self):
        self.assertIn("--tile", self.roller("run gemm --help").stdout)
        self.assertRegex(self.roller("--version").stdout, r"^roller \d+\.\d+")


class Devices(Case):
    RUN = "run add --n 300"

    def hip(self, machine, **others):
        return {"LD_LIBRARY_PATH": STAND_IN, "ROLLER_STAND_IN": machine, **others}

    def device(self, line, machine, **others):
        return self.report(line, **self.hip(machine, **others))["device"]

    def test_a_gpu_is_the_default_on_every_supported_rocm(self):
        for version in ("5.7", "6.2", "7.0"):
            self.assertIn("(gfx90a, HIP device 0)", self.device(self.RUN, f"{version} gfx90a:sramecc+:xnack- gfx942"))
        self.assertEqual(self.report("compile add -o k.s", **self.hip("7.0 gfx950"))["target"], "gfx950")

    def test_the_library_that_is_already_loaded_wins_over_a_newer_one(self):
        self.assertIn(".so.7", self.device(self.RUN, "6.2 gfx942"))
        older = os.path.join(STAND_IN, "libamdhip64.so.6")
        self.assertIn(".so.6", self.device(self.RUN, "6.2 gfx942", LD_PRELOAD=older,
                                           ASAN_OPTIONS="verify_asan_link_order=0"))

    def test_otherwise_the_simulator_runs_and_says_so(self):
        self.assertIn("gfx942 simulator", self.roller(self.RUN, **self.hip("5.2")).stdout)
        self.assertIn("gfx950 simulator", self.device(self.RUN + " --target gfx950", "7.0 gfx942"))
        self.assertIn("simulator", self.device(self.RUN, "7.0 gfx1103", ROLLER_DEVICE="SIM"))

    def test_a_gpu_that_cannot_be_used_is_an_error(self):
        self.refused(self.RUN, "gfx1103", "gfx90a, gfx942, gfx950", **self.hip("7.0 gfx1103"))
        self.refused(self.RUN, "ROCm 5.2", "5.7", status=1, **self.hip("5.2 gfx90a"))
        self.refused(self.RUN, "no AMD GPU", status=1, **self.hip("6.2", ROLLER_DEVICE="hip"))
        self.refused(self.RUN + " --target gfx950", "not a gfx950", **self.hip("7.0 gfx942", ROLLER_DEVICE="hip"))
        self.refused(self.RUN, "'cpu'", "hip, cuda or sim", ROLLER_DEVICE="cpu")

    def test_the_self_test_puts_measured_beside_modelled_times(self):
        report = self.report("selftest --only ADD", **self.hip("7.0 gfx942"))
        self.assertEqual([(case["case"], case["passed"]) for case in report["cases"]], [("add", True)])
        self.assertGreater(min(report["cases"][0][time] for time in ("measured_us", "modelled_us")), 0)
        self.assertRegex(self.roller("selftest --only cast").stdout, r"yes +- +[0-9.]+ +[0-9.]+ +cast")
        self.roller("selftest --only add", 1, **self.hip("7.0 gfx942", ROLLER_STAND_IN_FAIL="hipModuleLaunchKernel 0"))
        self.refused("selftest --only mul", "add, cast, gemm")

    def test_a_launch_that_fails_or_writes_nothing_exits_with_1(self):
        report = self.report(self.RUN, 1, **self.hip("7.0 gfx942", ROLLER_STAND_IN_FAIL="hipModuleLaunchKernel 719"))
        self.assertIn("hipErrorLaunchFailure", report["error"])
        report = self.report(self.RUN, 1, **self.hip("7.0 gfx942", ROLLER_STAND_IN_FAIL="hipModuleLaunchKernel 0"))
        self.assertEqual((report["passed"], report["wrong"]), (False, 300))


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
