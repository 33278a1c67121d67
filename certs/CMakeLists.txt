trimus_folder(. USES shared)
