(* player.c has the protocol. *)

let keep value = ignore (Sys.opaque_identity value)
let kept = ref []

let[@inline never] site_small n = keep (n, n, n, n, n, n, n)
let[@inline never] site_medium n = keep (Array.make 140 n)
let[@inline never] site_large n = keep (Array.make 5000 n)
let[@inline never] site_leak n = kept := List.init 170 (( + ) n) :: !kept
let sites = [| site_small; site_medium; site_large; site_leak |]

let rec compute rounds state =
  if rounds = 0 then state else compute (rounds - 1) ((state * 25214903917) + 11)

let play steps first deadline calls =
  let at = ref first and laps = ref 0 in
  while Unix.gettimeofday () < deadline do
    let site = steps.(!at) and count = steps.(!at + 1) and pause = steps.(!at + 3) in
    for i = 1 to count do
      sites.(site) (compute steps.(!at + 2) i)
    done;
    calls.(site) <- calls.(site) + count;
    if pause > 0 then Unix.sleepf (float pause /. 1000.);
    at := !at + 4;
    if !at = Array.length steps then (
      incr laps;
      at := 4 * (!laps * 997 mod (1 + (!at / 16))))
  done

let serve line =
  let numbers = Array.map int_of_string (Array.of_list (String.split_on_char ' ' line)) in
  let threads = numbers.(0) and steps = Array.sub numbers 2 (Array.length numbers - 2) in
  let calls = Array.make_matrix threads 4 0 in
  print_endline {|{"ready": true}|};
  ignore (read_line ());
  let deadline = Unix.gettimeofday () +. (float numbers.(1) /. 1000.) in
  let first thread = 4 * (thread * Array.length steps / 4 / threads) in
  let bytes = Parallel.bytes_of threads (fun i -> play steps (first i) deadline calls.(i)) in
  let sum site = Array.fold_left (fun sum own -> sum + own.(site)) 0 calls in
  Printf.printf "{\"bytes\": %.0f, \"sites\": [%d, %d, %d, %d]}\n%!" bytes (sum 0) (sum 1) (sum 2)
    (sum 3)

let () =
  try
    while true do
      serve (read_line ())
    done
  with End_of_file -> ()
