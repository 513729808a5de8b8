(* About as many bytes on OCaml's heap as from malloc, with a large and a small site on each. *)

let keep x = ignore (Sys.opaque_identity x)
let buffer size = keep (Bigarray.Array1.create Bigarray.char Bigarray.c_layout size)
let[@inline never] many_pairs n = for i = 1 to 5 * n do keep (i, i) done
let[@inline never] few_pairs n = for i = 1 to n do keep (i, i) done
let[@inline never] buffers n = for _ = 1 to 4 do buffer (20 * n) done

(* The collector takes the room for these from malloc, so they are on both heaps. *)
let[@inline never] kept_strings n = Bytes.create (20 * n)

let () =
  Protocol.measure @@ fun () ->
  let random = Random.State.make [| 1 |] and kept = ref [] in
  for _ = 1 to 2000 do
    let n = Random.State.int random 2000 in
    many_pairs n;
    few_pairs n;
    buffers n;
    kept := kept_strings n :: !kept
  done;
  keep kept
