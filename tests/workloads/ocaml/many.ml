(* Two domains, each working in a fiber. *)

let[@inline never] in_fiber () =
  Effect.Deep.try_with Sites.work 6_000 { effc = (fun _ -> None) };
  ignore (Sys.opaque_identity ())

let () =
  Sites.measure (fun () ->
      let other = Domain.spawn in_fiber in
      in_fiber ();
      Domain.join other)
