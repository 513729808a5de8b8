(* Allocation sites with known shares. *)

external call_back : (int -> unit) -> int -> unit = "call_back"

let keep x = ignore (Sys.opaque_identity x)
let[@inline always] pair x = (x, x)
let[@inline always] wide x y = (x, y, y, y, y, y, y, y)

(* One combined allocation of 96 bytes: 24 in [pair] and 72 in [wide]. *)
let[@inline never] block x = wide (pair x) x
let[@inline never] three n = for i = 1 to 3 * n do keep (block i) done
let[@inline never] one n = for i = 1 to n do keep (block i) done
let[@inline never] large () = keep (Bytes.create 100_000)

(* Runs of random length. *)
let[@inline never] work rounds =
  let random = Random.State.make [| rounds |] in
  let kept = Array.make 100 (0, 0) in
  for round = 1 to rounds do
    three (Random.State.int random 2000);
    one (Random.State.int random 2000);
    kept.(round mod 100) <- (round, round);
    if round mod 20 = 0 then large ()
  done

let[@inline never] through_c rounds = keep (call_back work rounds)
