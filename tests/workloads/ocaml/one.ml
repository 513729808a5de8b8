let () = Sites.measure (fun () -> Sites.work 12_000)
