(* Keeps known numbers of known blocks. Arguments: how many, and what to do meanwhile. *)

type shape = Dot of int | Wide of int * int * int * int * int * int * int | Thin of int * int * int * int * int

let secret = String.concat "-" [ "heap"; "contents"; "stay"; "private"; String.make 60 'x' ]
let[@inline never] adder n = Sys.opaque_identity (fun x -> x + n)
let[@inline never] wide i = Wide (i, i, i, i, i, i, i)

(* One in fifty is kept, once all have been promoted. *)
let scattered count =
  let all = Array.init (50 * count) (fun i -> Thin (i, i, i, i, i)) in
  Gc.minor ();
  Array.init count (fun i -> all.(50 * i))

let build count =
  ( Array.init count wide,
    Array.init (count / 2) (fun _ -> Bytes.of_string secret),
    Array.init (count / 4) Int32.of_int,
    Array.init (count / 5) adder,
    Array.init 10 (fun _ -> Array.make 40_000 0.5),
    scattered (min count 10_000) )

let has_input seconds =
  match Unix.select [ Unix.stdin ] [] [] seconds with
  | ready, _, _ -> ready <> []
  | exception Unix.Unix_error (Unix.EINTR, _, _) -> false

let bytes = ref 0
let objects = ref 0
let heap = ref 0

let count_live () =
  Gc.full_major ();
  let stat = Gc.stat () in
  bytes := 8 * stat.live_words;
  objects := stat.live_blocks;
  heap := 8 * stat.heap_words

let time_collection () =
  Gc.major ();
  let start = Unix.gettimeofday () in
  Gc.major ();
  Unix.gettimeofday () -. start

let grown = ref []

let step = function
  | "collect" -> count_live ()
  | "churn" -> Churn.work 20_000
  | "grow" ->
      grown := Array.init 1000 (fun i -> Dot i) :: !grown;
      Gc.major ()
  | _ -> ()

(* Leaves holes of 17 words between blocks that stay, and puts a block of 10 words in each. *)
let split_holes count =
  let row = Array.init (2 * count) (fun _ -> Array.make 16 0) in
  Gc.minor ();
  Array.iteri (fun i _ -> if i mod 2 = 0 then row.(i) <- [||]) row;
  Gc.full_major ();
  let fillers = Array.init count (fun _ -> Array.make 9 0) in
  Gc.minor ();
  [ row; fillers ]

let run count mode =
  Gc.set { (Gc.get ()) with max_overhead = 1_000_000 };
  Sys.set_signal Sys.sigusr1 (Signal_handle (fun _ -> print_endline "{\"signal\": 1}"));
  let kept = Builders.apart build count in
  count_live ();
  let seconds = time_collection () in
  let split = if mode = "split" then split_holes 1000 else [] in
  Printf.printf "{\"ready\": null, \"collection_seconds\": %f}\n%!" seconds;
  while not (has_input (if mode = "churn" then 0. else 0.02)) do step mode done;
  Printf.printf "{\"bytes\": %d, \"objects\": %d, \"heap\": %d}\n%!" !bytes !objects !heap;
  ignore (Sys.opaque_identity (kept, split));
  if mode = "exec" then (
    ignore (read_line ());
    Unix.execv Sys.executable_name [| Sys.argv.(0); Sys.argv.(1); "idle" |])

let () = run (int_of_string Sys.argv.(1)) Sys.argv.(2)
