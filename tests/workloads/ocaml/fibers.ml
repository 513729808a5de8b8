(* Usage: ocaml_fibers PATTERN ROUNDS *)

type _ Effect.t += Yield : unit Effect.t

let resume : type a. a Effect.t -> ((a, unit) Effect.Deep.continuation -> unit) option = function
  | Yield -> Some (fun k -> Effect.Deep.continue k ())
  | _ -> None

let[@inline never] inner job rounds =
  let resumed () = Effect.perform Yield; Sites.keep (job rounds) in
  Sites.keep (Effect.Deep.try_with resumed () { effc = resume })

let[@inline never] outer job rounds =
  Sites.keep (Effect.Deep.try_with (inner job) rounds { effc = (fun _ -> None) })

(* Two at once, each two fibers deep. *)
let domains rounds =
  let other = Domain.spawn (fun () -> outer Sites.work (rounds / 2)) in
  outer Sites.work (rounds / 2);
  Domain.join other

(* One after another, each ending before it has filled its nursery. *)
let brief rounds =
  for round = 1 to rounds do
    Domain.join (Domain.spawn (fun () -> Sites.one (100 * round)))
  done

let () =
  let pattern =
    List.assoc Sys.argv.(1)
      [ ("domains", domains); ("brief", brief); ("callback", outer Sites.through_c) ]
  in
  Protocol.measure (fun () -> pattern (int_of_string Sys.argv.(2)))
