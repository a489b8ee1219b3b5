-- The rows that kbench's first release wrote to an MLflow 3.19 store for two output directories:
-- "sweep", which is tests/storage/format1, and "other". The project's path, the host and the
-- run ids are placeholders. Never edit the rows: add a file for a later release.

INSERT INTO experiments (experiment_id, name, artifact_location, lifecycle_stage, creation_time, last_update_time, workspace) VALUES
(1,'default','file:///project/mlartifacts','active',1799309202558,1799309202558,'default');

INSERT INTO experiment_tags (key, value, experiment_id) VALUES
('mlflow.experimentKind','custom_model_development',1);

INSERT INTO runs (run_uuid, name, source_type, source_name, entry_point_name, user_id, status, start_time, end_time, source_version, lifecycle_stage, artifact_uri, experiment_id, deleted_time) VALUES
('run1','report and files · sweep','UNKNOWN','','','unknown','FAILED',1799309202582,1799309202607,'','active','file:///project/mlartifacts/run1/artifacts',1,NULL),
('run2','crashy.fit','UNKNOWN','','','unknown','FAILED',1799309202614,1799309202642,'','active','file:///project/mlartifacts/run2/artifacts',1,NULL),
('run3','numpy','UNKNOWN','','','unknown','FINISHED',1799309202648,1799309202672,'','active','file:///project/mlartifacts/run3/artifacts',1,NULL),
('run4','report and files · other','UNKNOWN','','','unknown','FINISHED',1799309208187,1799309208265,'','active','file:///project/mlartifacts/run4/artifacts',1,NULL),
('run5','numpy','UNKNOWN','','','unknown','FINISHED',1799309208292,1799309208320,'','active','file:///project/mlartifacts/run5/artifacts',1,NULL);

INSERT INTO tags (key, value, run_uuid) VALUES
('host','example','run1'),('cpu','AMD EPYC, cpu family 26, model 2','run1'),('cores','2','run1'),('system','Linux','run1'),('python','3.11.7','run1'),
('blas','openblas Haswell','run1'),('kbench','0.1.0','run1'),('numpy','2.4.6','run1'),('scipy','1.17.1','run1'),('scikit-learn','1.9.1','run1'),
('threads','1','run1'),('folder','sweep','run1'),('step','n_init','run1'),('kind','summary','run1'),('mlflow.runColor','#999999','run1'),
('sweep','3ae3bd501669','run1'),('mlflow.runName','report and files · sweep','run1'),
('mlflow.note.content','[Open the report of this sweep](#/experiments/1/runs/run1/artifacts/report.html)','run2'),('host','example','run2'),
('cpu','AMD EPYC, cpu family 26, model 2','run2'),('cores','2','run2'),('system','Linux','run2'),('python','3.11.7','run2'),('blas','openblas Haswell','run2'),
('kbench','0.1.0','run2'),('numpy','2.4.6','run2'),('scipy','1.17.1','run2'),('scikit-learn','1.9.1','run2'),('threads','1','run2'),('folder','sweep','run2'),
('step','n_init','run2'),('kind','curve','run2'),('mlflow.runColor','#332288','run2'),('sweep','3ae3bd501669','run2'),('mlflow.runName','crashy.fit','run2'),
('mlflow.note.content','[Open the report of this sweep](#/experiments/1/runs/run1/artifacts/report.html)','run3'),('host','example','run3'),
('cpu','AMD EPYC, cpu family 26, model 2','run3'),('cores','2','run3'),('system','Linux','run3'),('python','3.11.7','run3'),('blas','openblas Haswell','run3'),
('kbench','0.1.0','run3'),('numpy','2.4.6','run3'),('scipy','1.17.1','run3'),('scikit-learn','1.9.1','run3'),('threads','1','run3'),('folder','sweep','run3'),
('step','n_init','run3'),('kind','curve','run3'),('mlflow.runColor','#0072b2','run3'),('sweep','3ae3bd501669','run3'),('mlflow.runName','numpy','run3'),
('host','example','run4'),('cpu','AMD EPYC, cpu family 23, model 49','run4'),('cores','2','run4'),
('system','Linux','run4'),('python','3.11.7','run4'),('blas','openblas Haswell','run4'),('kbench','0.1.0','run4'),
('numpy','2.4.6','run4'),('scipy','1.17.1','run4'),('scikit-learn','1.9.1','run4'),('threads','1','run4'),('folder','other','run4'),('step','k','run4'),
('kind','summary','run4'),('mlflow.runColor','#999999','run4'),('sweep','cf7a3a7fee9b','run4'),('mlflow.runName','report and files · other','run4'),
('mlflow.note.content','[Open the report of this sweep](#/experiments/1/runs/run4/artifacts/report.html)','run5'),('host','example','run5'),
('cpu','AMD EPYC, cpu family 23, model 49','run5'),('cores','2','run5'),('system','Linux','run5'),
('python','3.11.7','run5'),('blas','openblas Haswell','run5'),('kbench','0.1.0','run5'),('numpy','2.4.6','run5'),('scipy','1.17.1','run5'),
('scikit-learn','1.9.1','run5'),('threads','1','run5'),('folder','other','run5'),('step','k','run5'),('kind','curve','run5'),
('mlflow.runColor','#0072b2','run5'),('sweep','cf7a3a7fee9b','run5'),('mlflow.runName','numpy','run5');

INSERT INTO params (key, value, run_uuid) VALUES
('backends','numpy,crashy.fit','run1'),('k','3','run1'),('n_init','1,2','run1'),('init','k-means++','run1'),('seeds','2','run1'),('max_iter','300','run1'),
('tol','0.0001','run1'),('metrics','centroid_index,nmi,silhouette','run1'),('threads','1','run1'),('workers','1','run1'),('timeout','600.0','run1'),
('output_dir','fx','run1'),('figure_formats','png','run1'),('track','False','run1'),('share_points','False','run1'),('dataset','blobs','run1'),
('command','kbench dataset.n_samples=12 k=3 n_init=1,2 seeds=2 ''backends=[numpy,crashy.fit]'' ''metrics=[nmi,silhouette,centroid_index]'' track=false','run1'),
('backends','numpy,crashy.fit','run2'),('k','3','run2'),('n_init','1,2','run2'),('init','k-means++','run2'),('seeds','2','run2'),('max_iter','300','run2'),
('tol','0.0001','run2'),('metrics','centroid_index,nmi,silhouette','run2'),('threads','1','run2'),('workers','1','run2'),('timeout','600.0','run2'),
('output_dir','fx','run2'),('figure_formats','png','run2'),('track','False','run2'),('share_points','False','run2'),('dataset','blobs','run2'),
('backend','crashy.fit','run2'),('dataset.kind','blobs','run2'),('dataset.n_samples','12','run2'),
('dataset.centers','[1.0, 1.0],[2.0, 2.0],[1.0, 2.0],[10.0, 20.0]','run2'),('dataset.std','0.5','run2'),('dataset.outliers','0.0','run2'),
('dataset.outlier_scale','10.0','run2'),('dataset.seed','0','run2'),('dataset.dtype','float64','run2'),('backends','numpy,crashy.fit','run3'),('k','3','run3'),
('n_init','1,2','run3'),('init','k-means++','run3'),('seeds','2','run3'),('max_iter','300','run3'),('tol','0.0001','run3'),
('metrics','centroid_index,nmi,silhouette','run3'),('threads','1','run3'),('workers','1','run3'),('timeout','600.0','run3'),('output_dir','fx','run3'),
('figure_formats','png','run3'),('track','False','run3'),('share_points','False','run3'),('dataset','blobs','run3'),('backend','numpy','run3'),
('dataset.kind','blobs','run3'),('dataset.n_samples','12','run3'),('dataset.centers','[1.0, 1.0],[2.0, 2.0],[1.0, 2.0],[10.0, 20.0]','run3'),
('dataset.std','0.5','run3'),('dataset.outliers','0.0','run3'),('dataset.outlier_scale','10.0','run3'),('dataset.seed','0','run3'),
('dataset.dtype','float64','run3'),('backends','numpy','run4'),('n_init','1','run4'),('init','k-means++','run4'),('seeds','1','run4'),
('max_iter','300','run4'),('tol','0.0001','run4'),('threads','1','run4'),('workers','1','run4'),('timeout','600.0','run4'),('output_dir','other','run4'),
('figure_formats','png','run4'),('track','True','run4'),('share_points','False','run4'),('dataset','iris','run4'),
('command','kbench dataset=iris ''backends=[numpy]'' seeds=1 n_init=1','run4'),('backends','numpy','run5'),('k','3','run5'),('n_init','1','run5'),
('init','k-means++','run5'),('seeds','1','run5'),('max_iter','300','run5'),('tol','0.0001','run5'),('threads','1','run5'),('workers','1','run5'),
('timeout','600.0','run5'),('output_dir','other','run5'),('figure_formats','png','run5'),('track','True','run5'),('share_points','False','run5'),
('dataset','iris','run5'),('backend','numpy','run5'),('dataset.kind','bundled','run5'),('dataset.which','iris','run5'),('dataset.scale','False','run5');

INSERT INTO metrics (key, value, timestamp, run_uuid, step, is_nan) VALUES
('ari',0.2569461632245231,1799309202614,'run2',1,0),('ari',0.39087947882736157,1799309202614,'run2',2,0),('inertia',5.35183616938817,1799309202614,'run2',1,0),
('inertia',5.2636043387343845,1799309202614,'run2',2,0),('time_s',1.609899982213392e-05,1799309202614,'run2',1,0),
('time_s',2.796199987642467e-05,1799309202614,'run2',2,0),('init_time_s',0.00031379100028061657,1799309202614,'run2',1,0),
('init_time_s',0.0006433260004996555,1799309202614,'run2',2,0),('peak_memory_mb',0.0,1799309202614,'run2',1,0),('peak_memory_mb',0.0,1799309202614,'run2',2,0),
('nmi',0.5641793339818579,1799309202614,'run2',1,0),('nmi',0.6824528990147083,1799309202614,'run2',2,0),
('silhouette',0.6977695784784255,1799309202614,'run2',1,0),('silhouette',0.6111843337929791,1799309202614,'run2',2,0),
('centroid_index',1.5,1799309202614,'run2',1,0),('centroid_index',1.0,1799309202614,'run2',2,0),('success',0.0,1799309202614,'run2',1,0),
('success',0.0,1799309202614,'run2',2,0),('n_failed',1.0,1799309202614,'run2',0,0),('best_inertia',5.2636043387343845,1799309202614,'run2',0,0),
('best_ari',0.39087947882736157,1799309202614,'run2',0,0),('best_ari_at',2.0,1799309202614,'run2',0,0),('ari',0.2569461632245231,1799309202648,'run3',1,0),
('ari',0.2875113506668777,1799309202648,'run3',2,0),('inertia',4.381007936986542,1799309202648,'run3',1,0),
('inertia',4.221412181337779,1799309202648,'run3',2,0),('n_iter',2.0,1799309202648,'run3',1,0),('n_iter',2.0,1799309202648,'run3',2,0),
('time_s',0.00019081100026596687,1799309202648,'run3',1,0),('time_s',0.00031551800020679366,1799309202648,'run3',2,0),
('init_time_s',0.00031379100028061657,1799309202648,'run3',1,0),('init_time_s',0.0004821790003006754,1799309202648,'run3',2,0),
('peak_memory_mb',0.0,1799309202648,'run3',1,0),('peak_memory_mb',0.0,1799309202648,'run3',2,0),('nmi',0.5641793339818579,1799309202648,'run3',1,0),
('nmi',0.6080194740684248,1799309202648,'run3',2,0),('silhouette',0.6977695784784255,1799309202648,'run3',1,0),
('silhouette',0.7324319523331869,1799309202648,'run3',2,0),('centroid_index',1.5,1799309202648,'run3',1,0),('centroid_index',1.5,1799309202648,'run3',2,0),
('success',0.0,1799309202648,'run3',1,0),('success',0.0,1799309202648,'run3',2,0),('n_failed',0.0,1799309202648,'run3',0,0),
('best_inertia',4.221412181337779,1799309202648,'run3',0,0),('best_ari',0.2875113506668777,1799309202648,'run3',0,0),
('best_ari_at',2.0,1799309202648,'run3',0,0),('ari',0.7163421126838476,1799309208292,'run5',3,0),('inertia',78.8556658259773,1799309208292,'run5',3,0),
('n_iter',6.0,1799309208292,'run5',3,0),('time_s',0.00112522999961584,1799309208292,'run5',3,0),('init_time_s',0.005166900999938662,1799309208292,'run5',3,0),
('peak_memory_mb',0.012288,1799309208292,'run5',3,0),('n_failed',0.0,1799309208292,'run5',0,0),('best_inertia',78.8556658259773,1799309208292,'run5',0,0),
('best_ari',0.7163421126838476,1799309208292,'run5',0,0),('best_ari_at',3.0,1799309208292,'run5',0,0);

INSERT INTO latest_metrics (key, value, timestamp, step, is_nan, run_uuid) VALUES
('ari',0.39087947882736157,1799309202614,2,0,'run2'),('inertia',5.2636043387343845,1799309202614,2,0,'run2'),
('time_s',2.796199987642467e-05,1799309202614,2,0,'run2'),('init_time_s',0.0006433260004996555,1799309202614,2,0,'run2'),
('peak_memory_mb',0.0,1799309202614,2,0,'run2'),('nmi',0.6824528990147083,1799309202614,2,0,'run2'),('silhouette',0.6111843337929791,1799309202614,2,0,'run2'),
('centroid_index',1.0,1799309202614,2,0,'run2'),('success',0.0,1799309202614,2,0,'run2'),('n_failed',1.0,1799309202614,0,0,'run2'),
('best_inertia',5.2636043387343845,1799309202614,0,0,'run2'),('best_ari',0.39087947882736157,1799309202614,0,0,'run2'),
('best_ari_at',2.0,1799309202614,0,0,'run2'),('ari',0.2875113506668777,1799309202648,2,0,'run3'),('inertia',4.221412181337779,1799309202648,2,0,'run3'),
('n_iter',2.0,1799309202648,2,0,'run3'),('time_s',0.00031551800020679366,1799309202648,2,0,'run3'),
('init_time_s',0.0004821790003006754,1799309202648,2,0,'run3'),('peak_memory_mb',0.0,1799309202648,2,0,'run3'),
('nmi',0.6080194740684248,1799309202648,2,0,'run3'),('silhouette',0.7324319523331869,1799309202648,2,0,'run3'),('centroid_index',1.5,1799309202648,2,0,'run3'),
('success',0.0,1799309202648,2,0,'run3'),('n_failed',0.0,1799309202648,0,0,'run3'),('best_inertia',4.221412181337779,1799309202648,0,0,'run3'),
('best_ari',0.2875113506668777,1799309202648,0,0,'run3'),('best_ari_at',2.0,1799309202648,0,0,'run3'),('ari',0.7163421126838476,1799309208292,3,0,'run5'),
('inertia',78.8556658259773,1799309208292,3,0,'run5'),('n_iter',6.0,1799309208292,3,0,'run5'),('time_s',0.00112522999961584,1799309208292,3,0,'run5'),
('init_time_s',0.005166900999938662,1799309208292,3,0,'run5'),('peak_memory_mb',0.012288,1799309208292,3,0,'run5'),('n_failed',0.0,1799309208292,0,0,'run5'),
('best_inertia',78.8556658259773,1799309208292,0,0,'run5'),('best_ari',0.7163421126838476,1799309208292,0,0,'run5'),
('best_ari_at',3.0,1799309208292,0,0,'run5');
