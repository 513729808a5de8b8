(* Causes every kind of pause. *)

let () =
  Protocol.measure (fun () ->
      (* Only the compactions asked for below. *)
      Gc.set { (Gc.get ()) with max_overhead = 1_000_000 };
      for _ = 1 to 3 do
        Churn.work 100_000;
        Gc.full_major ();
        Gc.compact ()
      done)
