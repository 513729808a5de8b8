(* Four domains allocate at once, and each minor collection stops them all. *)

let () =
  Protocol.measure (fun () ->
      let others = List.init 3 (fun _ -> Domain.spawn (fun () -> Churn.work 100_000)) in
      Churn.work 100_000;
      List.iter Domain.join others)
